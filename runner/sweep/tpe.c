#include "sweep/tpe.h"

#include <math.h>

enum { CANDIDATES = 24, MOST_GOOD = 25, MOST_REDRAWS = 10000 };
static const double GOOD_SHARE = 0.15;
/* A kernel's first width, as a share of a range, and how much of it is on its own item of a list.
 */
static const double FIRST_WIDTH = 0.17, STAY = 0.35;
/* A good trial weighs its rank to this power. */
static const double RANK_POWER = -1.5;

/* A setting is a number for each key: its share of a range, or its index in a list. */
typedef struct {
    const sweep_space *space;
    const double *centres; /* `count` settings, the best first */
    size_t count;
    bool by_rank; /* better centres weigh more */
    double width; /* of a kernel, as a share of a range */
} density;

static double draw_share(uint64_t *state) {
    return sweep_share_of(sweep_mix((*state)++));
}

static double draw_normal(uint64_t *state) {
    double radius = sqrt(-2 * log(1 - draw_share(state)));
    return radius * cos(2 * M_PI * draw_share(state));
}

/* One more kernel, at `count`, is flat, so that no value is ever ruled out. */
static double weight_of(const density *d, size_t kernel) {
    if (!d->by_rank)
        return 1;
    return kernel == d->count ? 1.0 / (double)(d->count + 1) : pow((double)kernel + 1, RANK_POWER);
}

static double total_weight(const density *d) {
    double total = 0;
    for (size_t kernel = 0; kernel <= d->count; kernel++)
        total += weight_of(d, kernel);
    return total;
}

/* A kernel over whole numbers must reach the neighbours. */
static double width_on(const density *d, const sweep_axis *axis) {
    return axis->whole ? fmax(d->width, 0.5 / (axis->high - axis->low + 1)) : d->width;
}

/* Relative to the flat kernel's. */
static double height(const density *d, const sweep_axis *axis, double centre, double at) {
    if (axis->kind == AXIS_LIST)
        return 1 - STAY + (at == centre ? STAY * (double)axis->values.count : 0);
    double width = width_on(d, axis), distance = (at - centre) / width;
    double inside = (erf((1 - centre) / width / M_SQRT2) + erf(centre / width / M_SQRT2)) / 2;
    return exp(-distance * distance / 2) / (width * sqrt(2 * M_PI) * inside);
}

static double density_at(const density *d, const double *setting) {
    size_t keys = d->space->axis_count;
    double sum = weight_of(d, d->count);
    for (size_t kernel = 0; kernel < d->count; kernel++) {
        double product = weight_of(d, kernel);
        for (size_t k = 0; k < keys; k++)
            if (&d->space->axes[k] != d->space->averaged)
                product *= height(d, &d->space->axes[k], d->centres[kernel * keys + k], setting[k]);
        sum += product;
    }
    return sum / total_weight(d);
}

static double draw_near(const density *d, const sweep_axis *axis, const double *centre,
                        uint64_t *state) {
    if (axis->kind == AXIS_LIST)
        return centre && draw_share(state) < STAY
                   ? *centre
                   : floor(draw_share(state) * (double)axis->values.count);
    if (!centre)
        return draw_share(state);
    double share = -1;
    while (share < 0 || share >= 1)
        share = *centre + width_on(d, axis) * draw_normal(state);
    return share;
}

static void draw_values(const density *d, uint64_t *state, strvec *assignments) {
    size_t kernel = 0, keys = d->space->axis_count;
    double left = draw_share(state) * total_weight(d);
    while (kernel < d->count && (left -= weight_of(d, kernel)) >= 0)
        kernel++;
    for (size_t k = 0; k < keys; k++) {
        const sweep_axis *axis = &d->space->axes[k];
        const double *centre = kernel < d->count ? &d->centres[kernel * keys + k] : NULL;
        double place = axis == d->space->averaged ? 0 : draw_near(d, axis, centre, state);
        AUTO_FREE char *value = sweep_axis_value_at(axis, place);
        strvec_addf(assignments, "%s=%s", axis->key, value);
    }
}

static void locate(const sweep_space *space, const strvec *assignments, double *setting) {
    for (size_t k = 0; k < space->axis_count; k++) {
        const sweep_axis *axis = &space->axes[k];
        const char *value = strvec_lookup(assignments, axis->key);
        setting[k] = axis == space->averaged || !value ? 0 : sweep_axis_place_of(axis, value);
    }
}

static bool is_among(const double *setting, const double *tried, size_t count, size_t keys) {
    for (size_t i = 0; i < count; i++) {
        size_t k = 0;
        while (k < keys && tried[i * keys + k] == setting[k])
            k++;
        if (k == keys)
            return true;
    }
    return false;
}

/* The search narrows as evidence grows, and more slowly the more keys share it. */
static double width_for(const sweep_space *space, size_t scored) {
    double evidence = fmax((double)scored / TPE_RANDOM_TRIALS, 1);
    return FIRST_WIDTH * pow(evidence, -sqrt(2 / fmax((double)space->axis_count, 2)));
}

void tpe_suggest(const sweep_space *space, int64_t position, const tpe_history *history,
                 strvec *assignments) {
    size_t keys = space->axis_count;
    AUTO_FREE double *tried = mem_alloc((history->count + 1) * keys, sizeof *tried);
    for (size_t i = 0; i < history->count; i++)
        locate(space, history->values[i], &tried[i * keys]);
    double *setting = &tried[history->count * keys];
    bool learns = history->count >= TPE_RANDOM_TRIALS && history->scored > 0;
    size_t best = learns ? (size_t)fmin(ceil(GOOD_SHARE * (double)history->scored), MOST_GOOD) : 0;
    double width = width_for(space, history->scored);
    density good = {space, tried, best, true, width};
    density bad = {space, &tried[best * keys], history->count - best, false, width};
    uint64_t state = sweep_mix(sweep_mix(space->seed) + (uint64_t)position);
    AUTO_STRVEC chosen = {0};
    double highest = -1;
    int candidates = learns ? CANDIDATES : 1;
    for (int drawn = 0; drawn < (highest > 0 ? candidates : MOST_REDRAWS); drawn++) {
        AUTO_STRVEC values = {0};
        draw_values(&good, &state, &values);
        locate(space, &values, setting);
        double ratio = is_among(setting, tried, history->count, keys)
                           ? 0
                           : density_at(&good, setting) / density_at(&bad, setting);
        if (ratio > highest) {
            highest = ratio;
            strvec_free(&chosen);
            strvec_extend(&chosen, &values);
        }
    }
    strvec_extend(assignments, &chosen);
}
