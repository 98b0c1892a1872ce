#include "scores/series/collate.h"

#include <string.h>

/* Of series that share a name, only the loss or else the longest is shown. */
static bool is_shown(const series_set *set, size_t index) {
    const series *s = set->series[index];
    if (!s->count || s == set->loss || (s->doubtful && s->total == 1))
        return false;
    if (set->loss && (str_equal(s->name, "loss") || str_equal(s->name, set->loss->name)))
        return false;
    for (size_t i = 0; i < set->count; i++) {
        const series *other = set->series[i];
        if (str_equal(other->name, s->name) &&
            (other->total > s->total || (other->total == s->total && i < index)))
            return false;
    }
    return true;
}

static score_scale scale_of(const series_set *set, const score_series *main) {
    score_position first = main->samples[0].at;
    score_position last = main->samples[main->count - 1].at;
    bool stepped = first.step >= 0 && last.step > first.step;
    if (set->stage_start)
        return SCORE_BY_POINT;
    if (stepped && series_set_steps(set) != STEPS_RESTART)
        return SCORE_BY_STEP;
    bool one_each = last.epoch - first.epoch + 1 >= (double)main->total;
    bool fractional = first.epoch != floor(first.epoch) || last.epoch != floor(last.epoch);
    bool apart = one_each || fractional || series_set_steps(set) == STEPS_RESTART;
    return last.epoch > first.epoch && apart ? SCORE_BY_EPOCH : SCORE_BY_POINT;
}

static score_series view_of(const series *s, const char *name) {
    bool log_tells =
        s->logged && isnan(series_last(s)->at.epoch) && !isnan(series_last(s->logged)->at.epoch);
    const series *epochs = log_tells ? s->logged : s;
    return (score_series){name,     s->validation, s->from_file,    s->samples,
                          s->count, s->total,      epochs->samples, epochs->count};
}

static const score_series *add_series(score_history *history, const series *s, const char *name) {
    score_series *added = &history->series[history->count++];
    *added = view_of(s, name);
    return added;
}

score_history collate_history(const series_set *set, const series *metric) {
    score_history history = {
        .series = mem_alloc(set->count + 1, sizeof *history.series),
        .timers = set->timers,
        .timer_count = set->timer_count,
        .epoch_steps = series_set_steps(set) == STEPS_RESTART ? set->loss->highest_step : 0,
        .names_dropped = set->names_dropped};
    if (series_last(set->loss)) {
        history.loss = add_series(&history, set->loss, "loss");
        history.loss_source = set->loss->name;
        if (set->loss->total == 1 && set->trace.count > 1)
            history.trace = view_of(&set->trace, "loss");
        history.metric = metric == set->loss ? history.loss : NULL;
    }
    for (size_t i = 0; i < set->count; i++) {
        if (!is_shown(set, i) ||
            (set->series[i]->reward == REWARD_DERIVED_MEAN && set->series[i] != metric))
            continue;
        const score_series *added = add_series(&history, set->series[i], set->series[i]->name);
        if (metric && !history.metric && str_equal(added->name, metric->name))
            history.metric = added;
    }
    const score_series *main = history.loss || !history.metric ? history.series : history.metric;
    history.from_zero = history.count && main->epoch_samples[0].at.epoch == 0;
    if (history.count)
        history.scale = scale_of(set, history.trace.count ? &history.trace : main);
    return history;
}

void score_history_free(score_history *history) {
    free(history->series);
    *history = (score_history){0};
}

double score_history_x(const score_history *history, const score_sample *sample) {
    score_position at = sample->at;
    if (history->scale == SCORE_BY_POINT)
        return (double)sample->index + 1;
    if (history->scale == SCORE_BY_STEP)
        return at.step >= 0 ? (double)at.step : NAN;
    /* An epoch's last step lies at its number, where its summary does. */
    bool within = history->epoch_steps && at.step >= 0;
    return within ? at.epoch - 1 + (double)at.step / (double)history->epoch_steps : at.epoch;
}

const char *score_history_x_name(const score_history *history) {
    static const char *const names[] = {"point", "step", "epoch"};
    return names[history->scale];
}

score_rows score_rows_new(const score_history *history, bool by_epoch) {
    bool has_epochs = false;
    for (size_t i = 0; i < history->count; i++) {
        const score_series *s = &history->series[i];
        has_epochs |= s->epoch_count && !isnan(s->epoch_samples[s->epoch_count - 1].at.epoch);
    }
    return (score_rows){.history = history,
                        .by_epoch = by_epoch,
                        .has_epochs = has_epochs,
                        .next = mem_alloc(history->count + 1, sizeof(size_t)),
                        .values = mem_alloc(history->count + 1, sizeof(opt_real))};
}

void score_rows_free(score_rows *rows) {
    free(rows->next);
    free(rows->values);
}

/* A table of epochs has no row for a file's sample whose epoch is unknown. */
static const score_sample *upcoming(score_rows *rows, size_t column) {
    const score_series *s = &rows->history->series[column];
    size_t *next = &rows->next[column];
    if (!rows->by_epoch)
        return *next < s->count ? &s->samples[*next] : NULL;
    while (s->from_file && rows->has_epochs && *next < s->epoch_count &&
           isnan(s->epoch_samples[*next].at.epoch))
        ++*next;
    return *next < s->epoch_count ? &s->epoch_samples[*next] : NULL;
}

static bool same_number(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

/* Rows go by position where it is known, since a second file's samples may all be read later. */
static bool precedes(const score_rows *rows, const score_sample *a, const score_sample *b) {
    const score_history *history = rows->history;
    if (history->scale == SCORE_BY_POINT)
        return a->serial < b->serial;
    double apart = rows->by_epoch ? ceil(a->at.epoch) - ceil(b->at.epoch) : 0;
    if (!(fabs(apart) > 0))
        apart = score_history_x(history, a) - score_history_x(history, b);
    return apart < 0 || (!(apart > 0) && a->serial < b->serial);
}

/* Of a log and a file that speak of one moment, either may lack the epoch or the step. */
static bool belongs_to_row(const score_rows *rows, size_t column, const score_sample *sample) {
    score_position at = sample->at;
    score_position row = rows->at;
    bool together = sample->serial == rows->serial;
    bool same_epoch = same_number(rows->by_epoch ? ceil(at.epoch) : at.epoch, row.epoch) ||
                      (together && isnan(at.epoch) && at.step == row.step);
    bool same_step = at.step == row.step || (together && (at.step < 0 || row.step < 0));
    return same_epoch && (rows->by_epoch || (same_step && !rows->values[column].known));
}

bool score_rows_next(score_rows *rows) {
    const score_history *history = rows->history;
    memset(rows->values, 0, history->count * sizeof *rows->values);
    for (bool started = false;; started = true) {
        const score_sample *first = NULL;
        size_t column = 0;
        for (size_t i = 0; i < history->count; i++) {
            const score_sample *each = upcoming(rows, i);
            if (each && (!first || precedes(rows, each, first))) {
                first = each;
                column = i;
            }
        }
        if (!first || (started && !belongs_to_row(rows, column, first)))
            return started;
        if (!started)
            rows->at.epoch = rows->by_epoch ? ceil(first->at.epoch) : first->at.epoch;
        if (!started || first->at.step >= 0)
            rows->at.step = first->at.step;
        rows->serial = first->serial;
        rows->values[column] = known_real(first->value);
        rows->next[column]++;
    }
}
