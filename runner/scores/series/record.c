#include "scores/series/record.h"

#include "scores/series/election.h"
#include "scores/series/owners.h"
#include "scores/series/replays.h"
#include "scores/series/summary.h"

#include <stdio.h>

/* A series takes one rank's values, and another's only once that is further on. */
static bool is_other_ranks_repeat(const series_set *set, const series *s, const line_entry *entry) {
    const score_sample *last = series_last(s);
    return last && s->attempt == set->attempt && !series_same_writer(s->writer, entry->writer) &&
           series_set_compare(set, entry->at, last->at) <= 0;
}

static bool redraws(const series_set *set, const series *s, const line_entry *entry) {
    const score_sample *last = series_last(s);
    if (!last || !s->open || s->attempt != set->attempt)
        return false;
    if (isnan(entry->at.epoch) || isnan(last->at.epoch))
        return isnan(entry->at.epoch) && isnan(last->at.epoch) && entry->at.step >= last->at.step;
    return floor(entry->at.epoch) == floor(last->at.epoch);
}

static void put(series_set *set, series *s, const line_entry *entry, double value, bool replace) {
    if (replace) {
        score_sample *last = series_last(s);
        *last = (score_sample){entry->at, value, last->index, set->serial};
    } else {
        series_append(s, entry->at, value, set->serial);
    }
    set->revision += s->total <= POINTS_TO_ESTABLISH;
    s->writer = entry->writer;
    s->subject = entry->subject;
    s->of_client = entry->client;
    s->names_step_zero = entry->names_step_zero;
    s->attempt = set->attempt;
    s->open = entry->line->map->bar || entry->line->line.redrawn;
    s->stated |= !s->open;
}

static void add_to_trace(series_set *set, score_position at, const record_result *result) {
    set->trace.limit = SHORT_SERIES_LIMIT;
    if (!result->redraws)
        series_truncate(&set->trace, 0, -1);
    series_append(&set->trace, at, result->loss_value, set->serial);
}

/* Whether a line of another kind has just given that loss. */
static bool says_again(const series_set *set, const series *s, const line_entry *entry,
                       double value) {
    const score_sample *last = series_last(s);
    return last && last->value == value && s->origin == ORIGIN_SUMMARY &&
           s->template_hash != entry->line->template_hash && s->attempt == set->attempt &&
           !series_set_compare(set, entry->at, last->at);
}

static bool record_loss(series_set *set, series *s, const line_entry *entry, double sum,
                        record_result *result) {
    if (is_other_ranks_repeat(set, s, entry) || says_again(set, s, entry, result->loss_value))
        return false;
    result->redraws = redraws(set, s, entry);
    result->advances = !result->redraws || entry->at.step > series_last(s)->at.step;
    if (!result->redraws && !replays_admit_loss(set, s, entry, result->loss_value, sum))
        return false;
    if (s->attempt != set->attempt)
        s->not_finite = 0;
    else if (s->origin == ORIGIN_SUMMARY && !entry->own_epoch && s->count)
        s->lingers |= series_last(s)->at.epoch == entry->at.epoch;
    put(set, s, entry, result->loss_value, result->redraws);
    s->line_sum = sum;
    s->inner = field_map_inner(entry->line->map, entry->line->numbers);
    s->template_hash = entry->line->template_hash;
    /* A run may be stopped for this, so a lone remark such as "loss: inf" does not count. */
    bool reports = s->total > 1 || field_map_has_counter(entry->line->map);
    s->not_finite =
        isfinite(result->loss_value) ? 0 : s->not_finite + (result->advances && reports);
    election_consider(set, s);
    if (s == set->loss) {
        set->at_end = entry->at_end;
        set->stage_announced = false;
    }
    if (entry->at.step > s->highest_step)
        s->highest_step = entry->at.step;
    if (s == set->loss && s->total == 1 && result->advances && (s->open || result->redraws))
        add_to_trace(set, entry->at, result);
    result->loss = s;
    return true;
}

/* A validation pass may report after every batch; the last report replaces the others. */
static bool restates(const series_set *set, const series *s, const line_entry *entry) {
    const score_sample *last = series_set_last_of_stage(set, s);
    if (!last || !series_is_placed(entry->at) || series_set_compare(set, entry->at, last->at) != 0)
        return false;
    const score_sample *loss = series_last(set->loss);
    bool trained_since = loss && loss->serial > last->serial && s->attempt == set->attempt;
    return entry->own_step || (s->validation && !trained_since);
}

static void add_value(record_result *result, const series_set *set, const series *s, double value) {
    if (result->count < MOST_FIELDS)
        result->values[result->count++] =
            (score_value){s == set->loss ? "loss" : s->name, value, s->validation};
}

/* One episode's reward is mostly luck, so "best" goes by a running mean of them. */
static void follow_mean(series_set *set, series *s, const line_entry *entry,
                        record_result *result) {
    const score_sample *last = series_last(s);
    s->window[last->index % REWARD_WINDOW] = last->value;
    if (s->total < REWARD_WINDOW / 2)
        return;
    if (!s->mean) {
        series wanted = {.kind = NAME_HIGHER, .format = s->format, .reward = REWARD_DERIVED_MEAN};
        snprintf(wanted.name, sizeof wanted.name, "%.50s_mean%d", s->name, REWARD_WINDOW);
        if (!(s->mean = series_set_add(set, &wanted)))
            return;
    }
    int64_t count = s->total < REWARD_WINDOW ? s->total : REWARD_WINDOW;
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += s->window[i];
    const score_sample *before = series_last(s->mean);
    if (before && series_set_compare(set, entry->at, before->at) < 0 &&
        before->serial >= set->stage_start)
        replays_rewind(set, s->mean, entry->at, true);
    put(set, s->mean, entry, sum / (double)count, s->mean->count && redraws(set, s->mean, entry));
    add_value(result, set, s->mean, sum / (double)count);
}

/* Whether the line counts the batches of a validation pass, and the field is no mean over them. A
 * score that only ever comes with the last batch is the whole pass's all the same. */
static bool is_of_one_batch(const line_entry *entry, const mapped_field *field) {
    const field_map *map = entry->line->map;
    bool counts =
        field_map_has(map, ROLE_BATCH) || (field_map_has(map, ROLE_STEP) && !entry->own_step);
    return counts && !entry->own_step && !map->bar && !field->is_mean && !field->mean_follows &&
           !names_is_mean(field->name);
}

static bool record_other(series_set *set, series *s, const line_entry *entry, double value,
                         record_result *result) {
    if (is_other_ranks_repeat(set, s, entry))
        return false;
    if (!entry->part) {
        s->part = 0;
    } else if (owners_is_one_part(set, s, entry, value)) {
        result->disputed = true;
        return false;
    }
    const score_sample *last = series_set_last_of_stage(set, s);
    /* A bar goes on showing the last validation's scores all through the next epoch. */
    if (last && s->validation && entry->line->map->bar && !entry->count_complete &&
        last->value == value && entry->line->map->loss != NO_INDEX)
        return false;
    bool resumed = s->attempt != set->attempt;
    bool leads = !set->loss && (entry->own_step || entry->own_epoch);
    if (last && (resumed || leads) && series_set_compare(set, entry->at, last->at) < 0)
        replays_rewind(set, s, entry->at, true);
    bool redrawn = redraws(set, s, entry);
    result->redraws |= redrawn && !result->loss;
    result->concludes |= s->validation && entry->count_complete && (!last || last->value != value);
    put(set, s, entry, value, redrawn || restates(set, s, entry));
    if (election_watches(s))
        election_follow_bare(set, s);
    return true;
}

void record_append(series_set *set, series *s, const line_entry *entry, double value,
                   record_result *result) {
    s->not_finite = isfinite(value) ? 0 : s->attempt == set->attempt ? s->not_finite + 1 : 1;
    put(set, s, entry, value, false);
    if (s->origin) {
        election_consider(set, s);
        result->loss = s;
        result->loss_value = value;
    }
    add_value(result, set, s, value);
    if (!s->validation && s->reward == REWARD_EPISODE)
        follow_mean(set, s, entry, result);
}

/* Hugging Face leaves losses that are not finite out of its mean, which then is 0. The
 * gradient's norm shows that, else another value
 * of the line or the last validation loss. */
static bool hides_nan(const series_set *set, const field_map *map, const double *values) {
    if (values[map->loss] != 0)
        return false;
    for (size_t i = 0; i < map->field_count; i++)
        if (names_is_gradient_norm(map->fields[i].name))
            return !isfinite(values[i]);
    for (size_t i = 0; i < map->field_count && str_equal(map->format, "hf-trainer"); i++)
        if (isnan(values[i]))
            return true;
    for (size_t i = 0; i < set->count; i++) {
        const series *s = set->series[i];
        if (s->validation && s->kind == NAME_LOSS && s->count && s->attempt == set->attempt &&
            isnan(series_last(s)->value))
            return true;
    }
    return false;
}

void record_line(series_set *set, const line_entry *entry, record_result *result) {
    field_map *map = entry->line->map;
    result->disputed = entry->client && map->scored && owners_is_one_client(set, entry);
    if (result->disputed)
        return;
    result->repeats = set->in_summary = summary_repeats(set, entry);
    if (result->repeats)
        return;
    double values[MOST_FIELDS];
    double sum = 0;
    for (size_t i = 0; i < map->field_count; i++)
        sum += values[i] = field_map_value(&map->fields[i], entry->line->numbers);
    for (size_t i = 0; entry->held_out && i < map->field_count; i++)
        if (map->fields[i].mean_follows && line_entry_holds_out(entry, &map->fields[i]))
            values[i] = field_map_mean(&entry->line->numbers[map->fields[i].number]);
    set->serial++;
    series *loss =
        map->loss == NO_INDEX ? NULL : series_set_find(set, entry, &map->fields[map->loss]);
    result->disputed = entry->subject && owners_take_turns(set, loss && loss->origin ? loss : NULL,
                                                           entry, loss ? values[map->loss] : 0);
    if (result->disputed)
        return;
    if (loss && loss->origin) {
        if (hides_nan(set, map, values)) {
            values[map->loss] = NAN;
            loss->hides_nan = true;
        }
        result->loss_value = values[map->loss];
        /* A line that repeats the loss counts only if it has validation scores. */
        if (!record_loss(set, loss, entry, sum, result) && !map->validates)
            return;
    }
    for (size_t i = 0; i < map->field_count; i++) {
        series *s = series_set_find(set, entry, &map->fields[i]);
        if (!s || !(s->origin ? s == result->loss : record_other(set, s, entry, values[i], result)))
            continue;
        add_value(result, set, s, values[i]);
        if (s->validation)
            s->per_batch =
                is_of_one_batch(entry, &map->fields[i]) && (s->per_batch || !entry->count_complete);
        else if (s->reward == REWARD_EPISODE)
            follow_mean(set, s, entry, result);
    }
}
