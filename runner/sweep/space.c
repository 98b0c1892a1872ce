#include "sweep/space.h"

#include "base/str.h"
#include "config/keys.h"

#include <inttypes.h>
#include <string.h>

#define MAX_GRID (UINT64_C(1) << 52)

void sweep_space_free(sweep_space *space) {
    for (size_t i = 0; i < space->axis_count; i++)
        sweep_axis_free(&space->axes[i]);
    free(space->axes);
    *space = (sweep_space){0};
}

static bool count_trials(const settings *s, sweep_space *space, errinfo *err) {
    bool has_range = false;
    uint64_t grid = 1;
    for (size_t i = 0; i < space->axis_count; i++) {
        size_t count = &space->axes[i] == space->averaged ? 1 : space->axes[i].values.count;
        has_range |= space->axes[i].kind != AXIS_LIST || grid > MAX_GRID / count;
        grid *= has_range ? 1 : count;
    }
    opt_int asked = settings_integer(s, "sweep.trials");
    if (has_range && !asked.known)
        return error_usage(err, "there is no end to the values to try; set sweep.trials");
    space->grid = has_range ? 0 : grid;
    int64_t repeats = sweep_space_repeats(space);
    int64_t wanted = asked.known ? (asked.value - 1) / repeats + 1 : INT64_MAX;
    int64_t tried = has_range || (uint64_t)wanted < grid ? wanted : (int64_t)grid;
    int64_t limit = space->learns ? SWEEP_MAX_TPE_TRIALS : SWEEP_MAX_TRIALS;
    if (tried > limit / repeats)
        return error_usage(
            err, "%.0f trials are over the limit of %" PRId64 "; set a lower sweep.trials",
            (double)tried * (double)repeats, limit);
    space->trials = tried * repeats;
    /* Halving judges a trial by those before it, so they must not come in order of merit. */
    space->shuffled = (uint64_t)tried < grid || settings_integer(s, "sweep.halving").known;
    return true;
}

static bool find_averaged(const settings *s, sweep_space *space, errinfo *err) {
    const char *key = settings_text(s, "sweep.average");
    for (size_t i = 0; key && i < space->axis_count; i++)
        if (str_equal(space->axes[i].key, key) && space->axes[i].kind == AXIS_LIST)
            space->averaged = &space->axes[i];
    return !key || space->averaged ||
           error_usage(
               err,
               "sweep.average needs a list of values to average over; add sweep.vary.%s = 1, 2, 3",
               key);
}

bool sweep_space_read(const settings *s, sweep_space *space, errinfo *err) {
    *space = (sweep_space){.seed = (uint64_t)settings_integer(s, "sweep.seed").value,
                           .learns = settings_is(s, "sweep.method", "tpe")};
    for (size_t i = 0; i < settings_count(s); i++) {
        settings_entry entry = settings_entry_at(s, i);
        const char *key = str_after(entry.key, KEYS_VARY_PREFIX);
        /* An empty value takes back what a weaker layer varies. */
        if (!key || !*entry.value)
            continue;
        if (space->axis_count == SWEEP_MAX_KEYS)
            return error_usage(err, "a sweep varies at most %d keys", SWEEP_MAX_KEYS);
        sweep_axis *axis = ARRAY_ADD(space->axes, space->axis_count);
        *axis = (sweep_axis){.key = str_dup(key), .origin = str_dup(entry.origin)};
        if (strchr(key, '='))
            return error_usage(err, "%s: a key with = in it cannot be varied", entry.origin);
        if (!sweep_axis_parse(axis, entry.value, err))
            return error_wrap(err, "%s: %s", entry.origin, entry.key);
    }
    if (!space->axis_count)
        return error_usage(err, "nothing is varied; add a key such as sweep.vary.lr = 0.1, 0.01");
    return find_averaged(s, space, err) && count_trials(s, space, err);
}

/* SplitMix64's finaliser. A sweep that is resumed by a later release draws the same values only
 * while this and its callers stay as they are. */
uint64_t sweep_mix(uint64_t bits) {
    bits += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return bits ^ bits >> 31;
}

double sweep_share_of(uint64_t bits) {
    return (double)(bits >> 11) * 0x1p-53;
}

int64_t sweep_space_repeats(const sweep_space *space) {
    return space->averaged ? (int64_t)space->averaged->values.count : 1;
}

/* A seeded permutation of the numbers of 2 * half_bits bits: a Feistel network. */
static uint64_t scramble(uint64_t number, unsigned half_bits, uint64_t seed) {
    uint64_t mask = (UINT64_C(1) << half_bits) - 1;
    uint64_t left = number >> half_bits;
    uint64_t right = number & mask;
    for (uint64_t round = 0; round < 8; round++) {
        uint64_t next = left ^ (sweep_mix(sweep_mix(sweep_mix(seed) + round) + right) & mask);
        left = right;
        right = next;
    }
    return left << half_bits | right;
}

int64_t sweep_space_point(const sweep_space *space, int64_t position) {
    if (!space->grid || !space->shuffled || space->learns)
        return position;
    unsigned half_bits = 1;
    while (UINT64_C(1) << 2 * half_bits < space->grid)
        half_bits++;
    int64_t repeats = sweep_space_repeats(space);
    uint64_t point = (uint64_t)(position / repeats);
    do
        point = scramble(point, half_bits, space->seed);
    while (point >= space->grid);
    return (int64_t)point * repeats + position % repeats;
}

void sweep_space_repeat(const sweep_space *space, int64_t point, strvec *assignments) {
    if (space->averaged)
        strvec_assign(assignments, space->averaged->key,
                      space->averaged->values.items[point % sweep_space_repeats(space)]);
}

void sweep_space_values(const sweep_space *space, int64_t point, strvec *assignments) {
    uint64_t setting = (uint64_t)(point / sweep_space_repeats(space));
    uint64_t stride = space->grid;
    for (size_t i = 0; i < space->axis_count; i++) {
        const sweep_axis *axis = &space->axes[i];
        uint64_t bits = sweep_mix(sweep_mix(sweep_mix(space->seed) + setting) + i);
        stride /= space->averaged && axis == space->averaged ? 1 : axis->values.count;
        uint64_t choice = (stride ? setting / stride : bits) % axis->values.count;
        AUTO_FREE char *value = sweep_axis_value_at(
            axis, axis->kind == AXIS_LIST ? (double)choice : sweep_share_of(bits));
        strvec_addf(assignments, "%s=%s", axis->key, value);
    }
    sweep_space_repeat(space, point, assignments);
}
