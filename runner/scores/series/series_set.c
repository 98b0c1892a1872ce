#include "scores/series/series_set.h"

#include "scores/series/owners.h"
#include "scores/series/summary.h"

#include <stdio.h>
#include <string.h>

/* How many samples a series keeps. */
enum {
    LOSS_LIMIT = 8192,
    OTHER_LIMIT = 4 * SCORE_WHOLE_TAIL,
    EPOCH_LIMIT = 1 << 17,
    FULL_LIMIT = 1 << 23
};
/* Only so many series get the larger limit. */
enum { MOST_LONG_SERIES = 32 };
/* Fewer values may fall by chance. */
enum { POINTS_TO_FALL = 5 };

void series_set_free(series_set *set) {
    for (size_t i = 0; i < set->count; i++) {
        free(set->series[i]->samples);
        free(set->series[i]);
    }
    for (size_t i = 0; i < set->timer_count; i++)
        free(set->timers[i].name);
    free(set->timers);
    free(set->trace.samples);
}

static size_t limit_of(const series_set *set, const series *s) {
    if (set->detail != SCORE_KEEP_CURVE)
        return set->detail == SCORE_KEEP_ALL ? FULL_LIMIT : EPOCH_LIMIT;
    return s->kind >= NAME_HIGHER && set->count < MOST_LONG_SERIES ? LOSS_LIMIT : OTHER_LIMIT;
}

/* The last places are kept for scores, so that other names cannot crowd them out. */
static series *find_series(series_set *set, const series *wanted) {
    for (size_t i = 0; i < set->count; i++)
        if (set->series[i]->origin == wanted->origin &&
            str_equal(set->series[i]->name, wanted->name))
            return set->series[i];
    size_t reserved = wanted->origin ? 0 : wanted->kind >= NAME_HIGHER ? 16 : 64;
    if (set->count + reserved >= MOST_SERIES) {
        set->names_dropped = true;
        return NULL;
    }
    series *added = mem_alloc(1, sizeof *added);
    *added = *wanted;
    added->limit = limit_of(set, added);
    added->by_epoch = set->detail == SCORE_KEEP_EPOCHS;
    return set->series[set->count++] = added;
}

static series_origin origin_of(const field_map *map) {
    if (map->bar)
        return ORIGIN_BAR;
    return field_map_has(map, ROLE_STEP) || field_map_has(map, ROLE_BATCH) ? ORIGIN_STEP
                                                                           : ORIGIN_SUMMARY;
}

/* Whether it is a validation score only by what the lines before it said. */
static bool is_held_out_by_context(const line_entry *entry, const mapped_field *field) {
    return entry->held_out && !field->phase && field->kind != NAME_OTHER;
}

static reward_kind reward_of(const series *s) {
    bool scores_episode = s->episodic && names_mention(s->name, "score");
    if (s->kind != NAME_HIGHER || !(names_is_reward(s->name) || scores_episode))
        return REWARD_NONE;
    return names_is_mean(s->name) ? REWARD_MEAN : REWARD_EPISODE;
}

series *series_set_find(series_set *set, const line_entry *entry, mapped_field *field) {
    const field_map *map = entry->line->map;
    bool moved = is_held_out_by_context(entry, field);
    if (field->series && !moved)
        return field->series;
    series wanted = {.kind = field->kind,
                     .phase = moved ? entry->held_out : field->phase,
                     .validation = field->validation || moved,
                     .format = map->format,
                     .certain = map->certain,
                     .leads = field == map->fields || field_map_has_counter(map),
                     .episodic = map->episodic};
    names_spell(wanted.name, field->name, strlen(field->name), moved ? entry->held_out : 0);
    if (!moved && field - map->fields == map->loss)
        wanted.origin = origin_of(map);
    wanted.reward = reward_of(&wanted);
    wanted.doubtful = !map->trusted && !field_map_has_counter(map) &&
                      (wanted.validation ? map->tentative
                                         : field->kind < NAME_SOME_LOSS && map->field_count == 1);
    series *found = find_series(set, &wanted);
    if (found && !wanted.doubtful)
        found->doubtful = false;
    if (!moved)
        field->series = found;
    return found;
}

static bool is_placed(score_position at) {
    return at.step >= 0 || !isnan(at.epoch);
}

/* The last sample, if its position can be compared with a new one. */
static score_sample *last_of_stage(const series_set *set, const series *s) {
    score_sample *last = series_last(s);
    return last && last->serial >= set->stage_start ? last : NULL;
}

/* Drops the samples after that position, and those at it if `inclusive`. */
static void rewind_series(const series_set *set, series *s, score_position to, bool inclusive) {
    size_t kept = s->count;
    for (size_t i = s->count; i > 0 && s->samples[i - 1].serial >= set->stage_start; i--) {
        score_position at = s->samples[i - 1].at;
        if (!is_placed(at))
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
    rewind_series(set, cause, to, true);
    for (size_t i = 0; cause == set->loss && i < set->count; i++)
        if (set->series[i] != cause)
            rewind_series(set, set->series[i], to, false);
}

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
    s->attempt = set->attempt;
    s->open = entry->line->map->bar || entry->line->line.redrawn;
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

static bool is_epochs_bar(const series *s) {
    return s->origin == ORIGIN_BAR && s->count && !isnan(series_last(s)->at.epoch);
}

/* Whether it began after the other's last point and has lasted for epochs, as a later stage's loss
 * of another name does. */
static bool succeeds(const series *a, const series *b) {
    return a->origin == b->origin && b->count && a->samples[0].serial > series_last(b)->serial &&
           series_last(a)->at.epoch >= a->samples[0].at.epoch + 2;
}

static bool outranks(const series *a, const series *b) {
    if (a->certain != b->certain)
        return a->certain;
    if (a->kind != b->kind && (a->kind <= NAME_LOWER || b->kind <= NAME_LOWER))
        return a->kind > b->kind;
    if (succeeds(a, b))
        return true;
    /* A bar has one point an epoch, however many steps it showed. */
    if (is_epochs_bar(a) ? b->lingers : is_epochs_bar(b) && a->lingers)
        return b->lingers;
    /* Terms that are listed below each step's loss are not it, however many lines they fill. */
    bool a_is_term = a->kind == NAME_PART_LOSS && a->origin == ORIGIN_SUMMARY;
    bool b_is_term = b->kind == NAME_PART_LOSS && b->origin == ORIGIN_SUMMARY;
    const series *other = a_is_term ? b : a;
    const series *term = a_is_term ? a : b;
    if (a_is_term != b_is_term && other->kind > NAME_PART_LOSS &&
        (other->origin != ORIGIN_SUMMARY || 2 * other->total > term->total))
        return b_is_term;
    if (a->total != b->total)
        return a->total > b->total;
    return a->kind != b->kind ? a->kind > b->kind : a->origin > b->origin;
}

/* The bare "train" of "train=0.3 val=0.4" is the loss as long as it behaves as one. */
static bool falls(series *s) {
    s->came_back = s->total > 1 && (s->came_back || series_last(s)->value >= s->samples[0].value);
    return s->total >= POINTS_TO_FALL && !s->came_back && s->samples[0].value > 0;
}

static void elect_loss(series_set *set, series *s) {
    bool stands = s->kind != NAME_UNFAMILIAR || falls(s);
    if (s == set->loss
            ? !stands
            : stands && series_is_established(s) && (!set->loss || outranks(s, set->loss))) {
        set->loss = stands ? s : NULL;
        set->revision++;
    }
}

/* Nothing in a table shows where a restarted trainer began to append, but that it has had one row
 * an epoch and now has a second. */
static bool replays_epoch(const series_set *set, const series *s, const line_entry *entry) {
    return set->is_table && set->attempt > 0 && !entry->own_step && s->total > 1 &&
           entry->at.epoch - s->samples[0].at.epoch + 1 == (double)s->total;
}

/* Prepares for a loss at the entry's position, dropping any steps that it replays. False if it only
 * repeats the last one. */
static bool admit_loss(series_set *set, series *s, const line_entry *entry, double value,
                       double sum) {
    const score_sample *last = last_of_stage(set, s);
    bool resumed = s->attempt != set->attempt;
    if (!last || !is_placed(entry->at) || !(resumed || entry->own_step || entry->own_epoch))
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
    if (order == 0 && replays_epoch(set, s, entry)) {
        for (size_t i = 0; i < set->count; i++)
            rewind_series(set, set->series[i], at, true);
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

static void add_to_trace(series_set *set, score_position at, const record_result *result) {
    set->trace.limit = OTHER_LIMIT;
    if (!result->redraws)
        series_truncate(&set->trace, 0, -1);
    series_append(&set->trace, at, result->loss_value, set->serial);
}

static bool record_loss(series_set *set, series *s, const line_entry *entry, double sum,
                        record_result *result) {
    if (is_other_ranks_repeat(set, s, entry))
        return false;
    result->redraws = redraws(set, s, entry);
    result->advances = !result->redraws || entry->at.step > series_last(s)->at.step;
    if (!result->redraws && !admit_loss(set, s, entry, result->loss_value, sum))
        return false;
    if (s->attempt != set->attempt)
        s->not_finite = 0;
    else if (s->origin == ORIGIN_SUMMARY && !entry->own_epoch && s->count)
        s->lingers |= series_last(s)->at.epoch == entry->at.epoch;
    put(set, s, entry, result->loss_value, result->redraws);
    s->line_sum = sum;
    /* A run may be stopped for this, so a lone remark such as "loss: inf" does not count. */
    bool reports = s->total > 1 || field_map_has_counter(entry->line->map);
    s->not_finite =
        isfinite(result->loss_value) ? 0 : s->not_finite + (result->advances && reports);
    elect_loss(set, s);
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
    const score_sample *last = last_of_stage(set, s);
    if (!last || !is_placed(entry->at) || series_set_compare(set, entry->at, last->at) != 0)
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
        if (!(s->mean = find_series(set, &wanted)))
            return;
    }
    int64_t count = s->total < REWARD_WINDOW ? s->total : REWARD_WINDOW;
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += s->window[i];
    const score_sample *before = series_last(s->mean);
    if (before && series_set_compare(set, entry->at, before->at) < 0 &&
        before->serial >= set->stage_start)
        rewind_series(set, s->mean, entry->at, true);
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
    const score_sample *last = last_of_stage(set, s);
    /* A bar goes on showing the last validation's scores all through the next epoch. */
    if (last && s->validation && entry->line->map->bar && !entry->count_complete &&
        last->value == value && entry->line->map->loss != NO_INDEX)
        return false;
    bool resumed = s->attempt != set->attempt;
    bool leads = !set->loss && (entry->own_step || entry->own_epoch);
    if (last && (resumed || leads) && series_set_compare(set, entry->at, last->at) < 0)
        rewind_series(set, s, entry->at, true);
    bool redrawn = redraws(set, s, entry);
    result->redraws |= redrawn && !result->loss;
    result->concludes |= s->validation && entry->count_complete && (!last || last->value != value);
    put(set, s, entry, value, redrawn || restates(set, s, entry));
    return true;
}

void series_set_append(series_set *set, series *s, const line_entry *entry, double value,
                       record_result *result) {
    s->not_finite = isfinite(value) ? 0 : s->attempt == set->attempt ? s->not_finite + 1 : 1;
    put(set, s, entry, value, false);
    if (s->origin) {
        elect_loss(set, s);
        result->loss = s;
        result->loss_value = value;
    }
    add_value(result, set, s, value);
    if (!s->validation && s->reward == REWARD_EPISODE)
        follow_mean(set, s, entry, result);
}

/* Hugging Face leaves losses that are not finite out of its mean, which then is 0. */
static bool hides_nan(const field_map *map, const double *values) {
    for (size_t i = 0; values[map->loss] == 0 && i < map->field_count; i++)
        if (!isfinite(values[i]) && names_is_gradient_norm(map->fields[i].name))
            return true;
    return false;
}

void series_set_record(series_set *set, const line_entry *entry, record_result *result) {
    field_map *map = entry->line->map;
    result->repeats = set->in_summary = summary_repeats(set, entry);
    if (result->repeats)
        return;
    double values[MOST_FIELDS];
    double sum = 0;
    for (size_t i = 0; i < map->field_count; i++)
        sum += values[i] = field_map_value(&map->fields[i], entry->line->numbers);
    for (size_t i = 0; entry->held_out && i < map->field_count; i++)
        if (map->fields[i].mean_follows && is_held_out_by_context(entry, &map->fields[i]))
            values[i] = numeral_value(&entry->line->numbers[map->fields[i].number + 1]);
    set->serial++;
    series *loss =
        map->loss == NO_INDEX ? NULL : series_set_find(set, entry, &map->fields[map->loss]);
    result->disputed = entry->subject && owners_take_turns(set, loss && loss->origin ? loss : NULL,
                                                           entry, loss ? values[map->loss] : 0);
    if (result->disputed)
        return;
    if (loss && loss->origin) {
        if (hides_nan(map, values)) {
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

void series_set_add_timer(series_set *set, const char *name, size_t length, double seconds,
                          opt_real joules) {
    score_timer *timer = NULL;
    for (size_t i = 0; !timer && i < set->timer_count; i++)
        if (!strncmp(set->timers[i].name, name, length) && !set->timers[i].name[length])
            timer = &set->timers[i];
    if (!timer && set->timer_count == MOST_TIMERS) {
        set->names_dropped = true;
        return;
    }
    if (!timer) {
        timer = ARRAY_ADD(set->timers, set->timer_count);
        timer->name = str_ndup(name, length);
    }
    timer->count++;
    timer->seconds += seconds;
    if (joules.known)
        timer->joules = known_real(timer->joules.value + joules.value);
}

void series_set_name_epoch(series_set *set, double epoch) {
    for (size_t i = 0; i < set->count; i++) {
        series *s = set->series[i];
        for (size_t at = s->count; at > 0 && isnan(s->samples[at - 1].at.epoch); at--)
            s->samples[at - 1].at.epoch = epoch;
    }
}

void series_set_forget_steps(series_set *set) {
    for (size_t i = 0; i < set->count; i++) {
        series *s = set->series[i];
        for (size_t at = 0; at < s->count; at++)
            s->samples[at].at.step = -1;
        s->steps = STEPS_UNKNOWN;
    }
}

bool series_set_is_past_loss(const series_set *set, score_position at) {
    const score_sample *last = series_last(set->loss);
    return !last || series_set_compare(set, at, last->at) > 0;
}
