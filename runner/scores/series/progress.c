#include "scores/series/progress.h"

#include <string.h>

/* Marks are at least this far apart, so the pace is that of the last minute or more. */
static const double MARK_SECONDS = 2;

static opt_int first_total(opt_int configured, double counted, double set) {
    if (configured.known && configured.value > 0)
        return configured;
    double total = counted > 0 ? counted : set;
    return total >= 1 ? known_int((int64_t)total) : (opt_int){0};
}

/* A setting that the count has long passed meant something else, such as an episode's steps. */
static double unless_passed(double set, double count) {
    return count > 2 * set ? 0 : set;
}

static double share_of(progress_share share) {
    return fmin(share.done / share.total, 1);
}

static double epochs_done(const progress_state *c, bool steps_span_all) {
    if (c->fractional)
        return c->at.epoch;
    double within = c->epoch_over;
    if (!c->epoch_over && c->batch.total > 0)
        within = share_of(c->batch);
    else if (!c->epoch_over && c->steps.total > 0 && !steps_span_all)
        within = share_of(c->steps);
    return c->at.epoch - !c->from_zero + within;
}

void progress_describe(const progress_state *c, const series_set *set, const score_options *options,
                       score_progress *progress) {
    progress->epoch = score_epoch(c->at);
    progress->step = score_step(c->at);
    bool has_epochs = progress->epoch.known;
    bool steps_span_all =
        series_set_steps(set) == STEPS_RUN_ON || (!has_epochs && !set->stage_start);
    double counted = c->steps.total > 0 || has_epochs ? c->steps.total : c->batch.total;
    bool may_span_all =
        steps_span_all || (series_set_steps(set) == STEPS_UNKNOWN && c->batch.total == 0);
    progress->total_epochs =
        first_total(options->epochs, c->epochs, unless_passed(c->set_epochs, c->at.epoch));
    progress->total_steps =
        first_total(options->steps, steps_span_all ? counted : 0,
                    may_span_all ? unless_passed(c->set_steps, (double)c->at.step) : 0);

    double fraction = NAN;
    if (progress->step.known && progress->total_steps.known && may_span_all)
        fraction = (double)c->at.step / (double)progress->total_steps.value;
    else if (c->bar.total > 0 && !c->bar_restarts && set->loss && (c->fractional || !has_epochs))
        fraction = share_of(c->bar);
    else if (has_epochs && progress->total_epochs.known)
        fraction = epochs_done(c, steps_span_all) / (double)progress->total_epochs.value;
    progress->fraction = isnan(fraction) ? (opt_real){0} : known_real(fmax(0, fmin(fraction, 1)));
}

void progress_mark(progress_pace *pace, double seconds, double amount) {
    if (pace->count) {
        size_t last = pace->count - 1;
        if (amount == pace->marks[last].amount)
            return;
        if (seconds < pace->marks[last].seconds || amount < pace->marks[last].amount)
            pace->count = 0;
        else if (last && pace->marks[last].seconds - pace->marks[last - 1].seconds < MARK_SECONDS)
            pace->count--;
    }
    if (pace->count == PROGRESS_MARKS)
        memmove(pace->marks, pace->marks + 1, --pace->count * sizeof *pace->marks);
    pace->marks[pace->count].seconds = seconds;
    pace->marks[pace->count++].amount = amount;
}

opt_real progress_rate(const progress_pace *pace) {
    if (pace->count < 2)
        return (opt_real){0};
    size_t last = pace->count - 1;
    double taken = pace->marks[last].seconds - pace->marks[0].seconds;
    double grown = pace->marks[last].amount - pace->marks[0].amount;
    return taken > 0 ? known_real(grown / taken) : (opt_real){0};
}

opt_real progress_time_left(const progress_pace *pace, double now) {
    opt_real rate = progress_rate(pace);
    if (!rate.known)
        return rate;
    size_t last = pace->count - 1;
    double stride = pace->marks[last].seconds - pace->marks[last - 1].seconds;
    double since = fmax(0, fmin(now - pace->marks[last].seconds, stride));
    return known_real(fmax(0, (1 - pace->marks[last].amount) / rate.value - since));
}
