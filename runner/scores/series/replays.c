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

/* What other series said of the replayed stretch goes too: it was about a model that is gone. */
static void rewind_all(series_set *set, series *cause, score_position to) {
    replays_rewind(set, cause, to, true);
    for (size_t i = 0; cause == set->loss && i < set->count; i++)
        if (set->series[i] != cause)
            replays_rewind(set, set->series[i], to, false);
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
 * then a new stage has begun, such as fine-tuning, the next fold or an unannounced epoch. */
static bool starts_stage(const series_set *set, const series *s, const line_entry *entry,
                         double value) {
    if (s->attempt != set->attempt || value == s->samples[0].value)
        return false;
    if (set->stage_announced ||
        (isnan(entry->at.epoch) && !field_map_has(entry->line->map, ROLE_STEP)))
        return true;
    return set->at_end && s->total > POINTS_TO_ESTABLISH &&
           series_set_compare(set, entry->at, s->samples[0].at) <= 0;
}

/* Nothing in a table shows where a restarted trainer began to append, but that it has had one row
 * an epoch and now has a second. */
static bool repeats_tables_epoch(const series_set *set, const series *s, const line_entry *entry) {
    return set->is_table && set->attempt > 0 && !entry->own_step && s->total > 1 &&
           entry->at.epoch - s->samples[0].at.epoch + 1 == (double)s->total;
}

bool replays_admit_loss(series_set *set, series *s, const line_entry *entry, double value,
                        double sum) {
    const score_sample *last = series_set_last_of_stage(set, s);
    bool resumed = s->attempt != set->attempt;
    if (!last || !series_is_placed(entry->at) || !(resumed || entry->own_step || entry->own_epoch))
        return true;
    score_position at = entry->at;
    if (entry->own_step && !resumed)
        learn_numbering(s, last->at, at);
    else if (!entry->own_step && entry->own_epoch)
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
    if (order == 0 && !resumed)
        return (!entry->own_step || step_repeats) && sum != s->line_sum;
    if (starts_stage(set, s, entry, value))
        set->stage_start = set->serial;
    else
        rewind_all(set, s, at);
    return true;
}
