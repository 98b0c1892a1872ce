#include "scores/series/series_set.h"

#include <string.h>

/* How many samples a series keeps. */
enum {
    LOSS_LIMIT = 8192,
    OTHER_LIMIT = 4 * SCORE_WHOLE_TAIL,
    EPOCH_LIMIT = 1 << 17,
    FULL_LIMIT = 1 << 23
};
/* Only so many series get the larger limit, and a doubtful one needs so many points to be used. */
enum { MOST_LONG_SERIES = 32, POINTS_TO_ESTABLISH = 3 };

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

static series *series_for(series_set *set, const line_entry *entry, mapped_field *field) {
    const field_map *map = entry->parsed_line->map;
    bool moved = is_held_out_by_context(entry, field);
    if (field->series && !moved)
        return field->series;
    series wanted = {.kind = field->kind,
                     .phase = moved ? entry->held_out : field->phase,
                     .validation = field->validation || moved,
                     .format = map->format,
                     .certain = map->certain};
    names_spell(wanted.name, field->name, strlen(field->name), moved ? entry->held_out : 0);
    if (!moved && field - map->fields == map->loss)
        wanted.origin = origin_of(map);
    wanted.doubtful = !wanted.validation && field->kind < NAME_SOME_LOSS && !map->trusted &&
                      !field_map_has_counter(map) && map->field_count == 1;
    series *found = find_series(set, &wanted);
    if (found && !wanted.doubtful)
        found->doubtful = false;
    if (!moved)
        field->series = found;
    return found;
}

static int compare_numbers(double a, double b) {
    return (a > b) - (a < b);
}

/* Negative if a is earlier than b; 0 if they are the same or nothing tells. */
static int compare(const series_set *set, score_position a, score_position b) {
    int by_step = a.step >= 0 && b.step >= 0 ? (a.step > b.step) - (a.step < b.step) : 0;
    if (by_step && series_set_steps(set) == STEPS_RUN_ON)
        return by_step;
    int by_epoch = compare_numbers(a.epoch, b.epoch);
    return by_epoch ? by_epoch : by_step;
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
        if (before_epochs || compare(set, at, to) < (inclusive ? 0 : 1))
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

static bool same_writer(series_writer a, series_writer b) {
    return a.stream == b.stream && a.rank == b.rank;
}

/* A series takes one rank's values, and another's only once that is further on. */
static bool is_other_ranks_repeat(const series_set *set, const series *s, const line_entry *entry) {
    const score_sample *last = series_last(s);
    return last && s->attempt == set->attempt && !same_writer(s->writer, entry->writer) &&
           compare(set, entry->at, last->at) <= 0;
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
    s->attempt = set->attempt;
    s->open = entry->parsed_line->map->bar || entry->parsed_line->line.redrawn;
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
        (isnan(entry->at.epoch) && !field_map_has(entry->parsed_line->map, ROLE_STEP)))
        return true;
    return set->at_end && s->total > POINTS_TO_ESTABLISH &&
           compare(set, entry->at, s->samples[0].at) <= 0;
}

static bool is_established(const series *s) {
    return s->count && (!s->doubtful || s->total >= POINTS_TO_ESTABLISH);
}

static bool outranks(const series *a, const series *b) {
    if (a->certain != b->certain)
        return a->certain;
    if ((a->kind == NAME_LOWER) != (b->kind == NAME_LOWER))
        return b->kind == NAME_LOWER;
    if (a->total != b->total)
        return a->total > b->total;
    return a->kind != b->kind ? a->kind > b->kind : a->origin > b->origin;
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
    int order = next_epoch ? 1 : compare(set, at, last->at);
    if (order > 0 || (!resumed && isnan(last->at.epoch) && !isnan(at.epoch)))
        return true;
    if (order == 0 && !resumed)
        return !entry->own_step && sum != s->line_sum;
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
    put(set, s, entry, result->loss_value, result->redraws);
    s->line_sum = sum;
    /* A run may be stopped for this, so a lone remark such as "loss: inf" does not count. */
    bool reports = s->total > 1 || field_map_has_counter(entry->parsed_line->map);
    s->not_finite =
        isfinite(result->loss_value) ? 0 : s->not_finite + (result->advances && reports);
    if (s != set->loss && is_established(s) && (!set->loss || outranks(s, set->loss))) {
        set->loss = s;
        set->revision++;
    }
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
    if (!last || !is_placed(entry->at) || compare(set, entry->at, last->at) != 0)
        return false;
    const score_sample *loss = series_last(set->loss);
    bool trained_since = loss && loss->serial > last->serial && s->attempt == set->attempt;
    return entry->own_step || (s->validation && !trained_since);
}

static bool record_other(series_set *set, series *s, const line_entry *entry, double value,
                         record_result *result) {
    if (is_other_ranks_repeat(set, s, entry))
        return false;
    const score_sample *last = last_of_stage(set, s);
    /* A bar goes on showing the last validation's scores all through the next epoch. */
    if (last && s->validation && entry->parsed_line->map->bar && !entry->count_complete &&
        last->value == value && entry->parsed_line->map->loss != NO_INDEX)
        return false;
    bool resumed = s->attempt != set->attempt;
    bool leads = !set->loss && (entry->own_step || entry->own_epoch);
    if (last && (resumed || leads) && compare(set, entry->at, last->at) < 0)
        rewind_series(set, s, entry->at, true);
    bool redrawn = redraws(set, s, entry);
    result->redraws |= redrawn && !result->loss;
    result->concludes |= s->validation && entry->count_complete && (!last || last->value != value);
    put(set, s, entry, value, redrawn || restates(set, s, entry));
    return true;
}

void series_set_record(series_set *set, const line_entry *entry, record_result *result) {
    field_map *map = entry->parsed_line->map;
    double values[MOST_FIELDS];
    double sum = 0;
    for (size_t i = 0; i < map->field_count; i++)
        sum += values[i] = field_map_value(&map->fields[i], entry->parsed_line->numbers);
    for (size_t i = 0; entry->held_out && i < map->field_count; i++)
        if (map->fields[i].mean_follows && is_held_out_by_context(entry, &map->fields[i]))
            values[i] = numeral_value(&entry->parsed_line->numbers[map->fields[i].number + 1]);
    set->serial++;
    series *loss = map->loss == NO_INDEX ? NULL : series_for(set, entry, &map->fields[map->loss]);
    if (loss && loss->origin) {
        result->loss_value = values[map->loss];
        /* A line that repeats the loss counts only if it has validation scores. */
        if (!record_loss(set, loss, entry, sum, result) && !map->validates)
            return;
    }
    for (size_t i = 0; i < map->field_count; i++) {
        series *s = series_for(set, entry, &map->fields[i]);
        if (s && (s->origin ? s == result->loss : record_other(set, s, entry, values[i], result)))
            result->values[result->count++] =
                (score_value){s == set->loss ? "loss" : s->name, values[i], s->validation};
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
    return !last || compare(set, at, last->at) > 0;
}

/* The series that rates highest, and above 0; of equals, the longest. */
static const series *best_rated(const series_set *set, int (*rate)(const series *, const char *),
                                const char *wanted) {
    const series *best = NULL;
    int best_rating = 0;
    for (size_t i = 0; i < set->count; i++) {
        const series *s = set->series[i];
        int rating = is_established(s) ? rate(s, wanted) : 0;
        if (rating > best_rating || (best && rating == best_rating && s->total > best->total)) {
            best = s;
            best_rating = rating;
        }
    }
    return best;
}

static int rate_by_name(const series *s, const char *wanted) {
    return names_likeness(wanted, s->name);
}

/* The test set only stands in for a missing validation set. */
static int rate_held_out(const series *s, int merit) {
    return s->validation && merit ? merit + (s->phase & WORD_VALID ? 2 * NAME_LOSS : 0) : 0;
}

static int rate_as_validation_loss(const series *s, const char *loss_name) {
    bool counterpart = loss_name && s->kind >= NAME_LOWER && names_likeness(loss_name, s->name);
    return rate_held_out(s, s->kind > NAME_LOWER || counterpart ? (int)s->kind + counterpart : 0);
}

static int rate_as_headline(const series *s, const char *unused __attribute__((unused))) {
    return rate_held_out(s, s->kind == NAME_HIGHER ? NAME_LOSS + 1 : (int)s->kind);
}

static int rate_as_any_score(const series *s, const char *unused __attribute__((unused))) {
    return s->kind >= NAME_HIGHER || str_equal(s->format, "pattern") ? (int)s->kind + 1 : 0;
}

const series *series_set_headline(const series_set *set) {
    return best_rated(set, rate_as_headline, NULL);
}

const series *series_set_metric(const series_set *set, const char *wanted) {
    if (!str_is_empty(wanted)) {
        bool is_loss = set->loss && (names_likeness(wanted, "loss") == NAMES_SAME ||
                                     names_likeness(wanted, set->loss->name) == NAMES_SAME);
        return is_loss ? set->loss : best_rated(set, rate_by_name, wanted);
    }
    const series *found =
        best_rated(set, rate_as_validation_loss, set->loss ? set->loss->name : NULL);
    found = found ? found : set->loss;
    found = found ? found : series_set_headline(set);
    return found ? found : best_rated(set, rate_as_any_score, NULL);
}
