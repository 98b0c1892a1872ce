#include "scores/series/replays.h"

void replays_rewind(const series_set *set, series *s, score_position to, bool inclusive) {
    size_t kept = s->count;
    for (size_t i = s->count; i > 0 && s->samples[i - 1].serial >= set->stage_start; i--) {
        score_position at = s->samples[i - 1].at;
        if (!series_is_placed(at))
            continue;
        bool before_epochs =
            isnan(at.epoch) && !isnan(to.epoch) && series_set_steps(set) != STEPS_RUN_ON;
        if (before_epochs || series_set_compare(set, at, to) < (inclusive ? 0 : 1))
            break;
        kept = i - 1;
    }
    series_truncate(s, kept, to.step);
}

/* Whether the log's first line has come again since that loss. */
static bool has_reopened(const series_set *set, const score_sample *loss) {
    return set->reopened > loss->serial;
}

/* Takes off the last sample if it is of the evaluation with which a later run opens. */
static bool take_opening(const series_set *set, series *s, const score_sample *last_loss,
                         score_position to, score_sample *opening) {
    const score_sample *last = series_last(s);
    if (!last || last->serial <= last_loss->serial)
        return false;
    *opening = *last;
    if (s->names_step_zero)
        opening->at = (score_position){to.epoch, 0};
    else if (opening->at.epoch < last_loss->at.epoch && opening->at.step == last_loss->at.step)
        opening->at.step = -1;
    if (series_set_compare(set, opening->at, last_loss->at) >= 0 ||
        series_set_compare(set, opening->at, to) > 0) {
        if (!has_reopened(set, last_loss) || last->serial < set->reopened)
            return false;
        opening->at = NOWHERE;
    }
    series_truncate(s, s->count - 1, -1);
    return true;
}

static void drop_stage(const series_set *set, series *s) {
    size_t kept = s->count;
    while (kept && s->samples[kept - 1].serial >= set->stage_start)
        kept--;
    series_truncate(s, kept, -1);
}

/* What other series said of the replayed stretch goes too: it was about a model that is gone. If no
 * loss is left, that is all that they said. */
static void rewind_all(series_set *set, series *cause, score_position to) {
    score_sample last_loss = *series_last(cause);
    bool went_back = series_set_compare(set, to, last_loss.at) < 0;
    replays_rewind(set, cause, to, true);
    bool afresh =
        went_back && cause->attempt == set->attempt && !series_set_last_of_stage(set, cause);
    /* An evaluation at the first replayed step may be the checkpoint's own, but an epoch's is not.
     */
    bool whole_epoch = went_back && to.step < 0 && to.epoch == floor(to.epoch) &&
                       last_loss.at.epoch == floor(last_loss.at.epoch);
    for (size_t i = 0; cause == set->loss && i < set->count; i++) {
        series *s = set->series[i];
        score_sample opening;
        if (s == cause)
            continue;
        bool opened = take_opening(set, s, &last_loss, to, &opening);
        if (afresh)
            drop_stage(set, s);
        else
            replays_rewind(set, s, to, whole_epoch);
        if (opened)
            series_append(s, opening.at, opening.value, opening.serial);
    }
}

static void learn_numbering(series *s, score_position last, score_position now) {
    bool next_epoch = now.epoch > last.epoch || (isnan(last.epoch) && !isnan(now.epoch));
    if (!next_epoch || last.step < 0)
        return;
    if (now.step <= last.step)
        s->steps = STEPS_RESTART;
    else if (s->steps == STEPS_UNKNOWN && !isnan(last.epoch))
        s->steps = STEPS_RUN_ON;
}

/* Counters that go back mean a replay, unless they had reached their totals or only count batches:
 * then a new stage has begun, such as fine-tuning, the next fold or an unannounced epoch. A
 * program that has started again replays. */
static bool starts_stage(const series_set *set, const series *s, const line_entry *entry,
                         double value) {
    if (s->attempt != set->attempt || value == s->samples[0].value)
        return false;
    /* No replay goes back an epoch and on to a new step: these epochs are those of a round. */
    bool next_round =
        entry->own_step && entry->at.step > s->highest_step && s->steps == STEPS_RESTART;
    if (set->stage_announced || next_round ||
        (isnan(entry->at.epoch) && !field_map_has(entry->line->map, ROLE_STEP)))
        return true;
    return set->at_end && !has_reopened(set, series_last(s)) && s->total > POINTS_TO_ESTABLISH &&
           series_set_compare(set, entry->at, s->samples[0].at) <= 0;
}

/* Nothing in a table shows where a restarted trainer began to append, but that it has had one row
 * an epoch and now has a second. */
static bool repeats_tables_epoch(const series_set *set, const series *s, const line_entry *entry) {
    return set->is_table && set->attempt > 0 && !entry->own_step && s->total > 1 &&
           entry->at.epoch - s->samples[0].at.epoch + 1 == (double)s->total;
}

/* A loss without a counter goes back with the heading of its epoch. */
static bool is_counted(const line_entry *entry, const score_sample *last) {
    return entry->own_step || entry->own_epoch ||
           (entry->headed && entry->at.epoch < last->at.epoch);
}

bool replays_admit_loss(series_set *set, series *s, const line_entry *entry, double value,
                        double sum) {
    const score_sample *last = series_set_last_of_stage(set, s);
    bool resumed = s->attempt != set->attempt;
    if (!last || !series_is_placed(entry->at) || !(resumed || is_counted(entry, last)))
        return true;
    score_position at = entry->at;
    if (entry->own_step && !resumed)
        learn_numbering(s, last->at, at);
    else if (!entry->own_step && (entry->own_epoch || !resumed))
        at.step = -1;
    bool next_epoch = s->steps == STEPS_RESTART && at.epoch > last->at.epoch;
    int order = next_epoch ? 1 : series_set_compare(set, at, last->at);
    if (order > 0 || (!resumed && isnan(last->at.epoch) && !isnan(at.epoch)))
        return true;
    /* A step that is always the last of its total counts within a round, not the rounds. */
    bool step_repeats =
        entry->line->map->episodic ||
        (entry->count_complete && series_set_compare(set, at, s->samples[0].at) == 0 &&
         !entry->line->map->bar);
    if (order == 0 && repeats_tables_epoch(set, s, entry)) {
        for (size_t i = 0; i < set->count; i++)
            replays_rewind(set, set->series[i], at, true);
        return true;
    }
    /* Another rank repeats a step too, but without starting again. */
    bool began_again = entry->own_step && last == s->samples && has_reopened(set, last);
    if (order == 0 && !resumed && !began_again)
        return field_map_inner(entry->line->map, entry->line->numbers) > s->inner ||
               ((!entry->own_step || step_repeats) && sum != s->line_sum);
    if (starts_stage(set, s, entry, value))
        set->stage_start = set->serial;
    else
        rewind_all(set, s, at);
    return true;
}
