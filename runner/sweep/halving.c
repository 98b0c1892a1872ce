#include "sweep/halving.h"

#include "base/str.h"

enum { LAST_RUNG = 1 << 30 };

typedef enum { IN_EPOCHS, IN_STEPS, IN_REPORTS } ruler_unit;

/* Measures a trial's progress in the units that rungs are counted in. */
typedef struct {
    ruler_unit unit;
    double length; /* of one, in epochs or steps */
    double total;  /* how many there are in all, or infinity */
} ruler;

/* The answer must be the same at each rung of a trial, so it goes by totals and first reports. */
static bool has_several_epochs(const score_series *metric, const score_progress *progress) {
    score_position first = metric->samples[0].at, last = metric->samples[metric->count - 1].at;
    if (!score_epoch(last).known)
        return false;
    if (progress->total_epochs.known)
        return progress->total_epochs.value > 1;
    bool starts_early = first.epoch > 0 && first.epoch < 1;
    if (starts_early && progress->total_steps.known && last.step > 0)
        return last.epoch * (double)progress->total_steps.value / (double)last.step > 1.5;
    /* A training loss may only stand in for a validation score that is still to come. */
    if (starts_early)
        return !metric->validation;
    return !metric->validation || metric->count < 2 || metric->samples[1].at.epoch != first.epoch;
}

/* A training of at most one epoch is cut into factor^3 parts, which gives it three rungs. */
static ruler ruler_for(const score_series *metric, const score_progress *progress, double factor) {
    double parts = factor * factor * factor;
    score_position last = metric->samples[metric->count - 1].at;
    if (has_several_epochs(metric, progress))
        return (ruler){IN_EPOCHS, 1,
                       progress->total_epochs.known ? (double)progress->total_epochs.value
                                                    : (double)INFINITY};
    if (progress->total_steps.value > 0 && score_step(last).known)
        return (ruler){IN_STEPS, (double)progress->total_steps.value / parts, parts};
    if (progress->total_epochs.value == 1 && metric->samples[0].at.epoch > 0 &&
        metric->samples[0].at.epoch < 1)
        return (ruler){IN_EPOCHS, 1 / parts, parts};
    return (ruler){IN_REPORTS, 1, INFINITY};
}

static double place_of(const score_sample *sample, const ruler *by) {
    if (by->unit == IN_EPOCHS && score_epoch(sample->at).known)
        return sample->at.epoch / by->length;
    if (by->unit == IN_STEPS && score_step(sample->at).known)
        return (double)sample->at.step / by->length;
    return (double)sample->index + 1;
}

/* A training loss is noisy and carries its epoch's number from the first batch on. So it is
 * averaged over the epoch that ends before sample `end`. */
static double mean_of_epoch_before(const score_series *metric, size_t end, const ruler *by) {
    double epoch = ceil(place_of(&metric->samples[end - 1], by));
    double sum = 0;
    size_t first = end;
    while (first > 0 && ceil(place_of(&metric->samples[first - 1], by)) >= epoch)
        sum += metric->samples[--first].value;
    return sum / (double)(end - first);
}

bool halving_reach(const score_history *history, const score_progress *progress, int64_t factor,
                   int64_t passed, rung_score *score) {
    const score_series *metric = history->metric;
    if (!metric || passed > LAST_RUNG / factor)
        return false;
    ruler by = ruler_for(metric, progress, (double)factor);
    int64_t rung = passed ? passed * factor : 1;
    for (size_t i = !metric->validation; i < metric->count; i++) {
        double epoch = place_of(&metric->samples[i], &by);
        if (metric->validation ? epoch < (double)rung : epoch <= (double)rung)
            continue;
        double reached = metric->validation ? epoch : place_of(&metric->samples[i - 1], &by);
        while (rung <= LAST_RUNG / factor && (double)(rung * factor) <= reached)
            rung *= factor;
        *score = (rung_score){.rung = rung,
                              .value = metric->validation ? metric->samples[i].value
                                                          : mean_of_epoch_before(metric, i, &by)};
        STR_COPY(score->metric, metric->name);
        return reached < by.total;
    }
    return false;
}

bool halving_lets_pass(const rung_score *score, bool maximise, int64_t factor,
                       const rung_score *earlier, size_t count) {
    int64_t arrived = 1;
    int64_t ahead = 0;
    for (size_t i = 0; i < count; i++) {
        if (earlier[i].rung != score->rung || !str_equal(earlier[i].metric, score->metric))
            continue;
        arrived++;
        ahead += isfinite(earlier[i].value) &&
                 (maximise ? earlier[i].value >= score->value : earlier[i].value <= score->value);
    }
    return isfinite(score->value) && (ahead == 0 || ahead < arrived / factor);
}
