#include "scores/series/series_set.h"

#include <string.h>

/* How many samples a series keeps. */
enum {
    LOSS_LIMIT = 8192,
    OTHER_LIMIT = 4 * SCORE_WHOLE_TAIL,
    EPOCH_LIMIT = 1 << 17,
    FULL_LIMIT = 1 << 23
};
/* Only so many series get the larger limit, and a doubtful one needs so many points to count. */
enum { MOST_LONG_SERIES = 32, POINTS_TO_CONVINCE = 3 };

void ledger_free(ledger *l) {
    for (size_t i = 0; i < l->count; i++) {
        free(l->series[i]->samples);
        free(l->series[i]);
    }
    for (size_t i = 0; i < l->timer_count; i++)
        free(l->timers[i].name);
    free(l->timers);
    free(l->trace.samples);
}

static size_t limit_of(const ledger *l, const series *s) {
    if (l->detail != SCORE_KEEP_OUTLINE)
        return l->detail == SCORE_KEEP_ALL ? FULL_LIMIT : EPOCH_LIMIT;
    return s->kind >= NAME_HIGHER && l->count < MOST_LONG_SERIES ? LOSS_LIMIT : OTHER_LIMIT;
}

/* The last places are kept for scores, so that other names cannot crowd them out. */
static series *find_series(ledger *l, const series *wanted) {
    for (size_t i = 0; i < l->count; i++)
        if (l->series[i]->origin == wanted->origin && str_equal(l->series[i]->name, wanted->name))
            return l->series[i];
    size_t reserved = wanted->origin ? 0 : wanted->kind >= NAME_HIGHER ? 16 : 64;
    if (l->count + reserved >= LEDGER_MOST_SERIES) {
        l->names_dropped = true;
        return NULL;
    }
    series *added = mem_alloc(1, sizeof *added);
    *added = *wanted;
    added->limit = limit_of(l, added);
    added->by_epoch = l->detail == SCORE_KEEP_EPOCHS;
    return l->series[l->count++] = added;
}

static series_origin origin_of(const line_plan *plan) {
    if (plan->bar)
        return ORIGIN_BAR;
    return plan_has(plan, ROLE_STEP) || plan_has(plan, ROLE_BATCH) ? ORIGIN_STEP : ORIGIN_SUMMARY;
}

/* Whether it is a validation score only by what the lines before it said. */
static bool is_moved(const ledger_entry *entry, const plan_field *field) {
    return entry->held_out && !field->phase && field->kind != NAME_OTHER;
}

static series *series_for(ledger *l, const ledger_entry *entry, plan_field *field) {
    const line_plan *plan = entry->reading->plan;
    bool moved = is_moved(entry, field);
    if (field->series && !moved)
        return field->series;
    series wanted = {.kind = field->kind,
                     .phase = moved ? entry->held_out : field->phase,
                     .validation = field->validation || moved,
                     .format = plan->format,
                     .certain = plan->certain};
    names_spell(wanted.name, field->name, strlen(field->name), moved ? entry->held_out : 0);
    if (!moved && field - plan->fields == plan->loss)
        wanted.origin = origin_of(plan);
    wanted.doubtful = !wanted.validation && field->kind < NAME_SOME_LOSS && !plan->trusted &&
                      !plan_has_counter(plan) && plan->field_count == 1;
    series *found = find_series(l, &wanted);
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
static int compare(const ledger *l, score_position a, score_position b) {
    int by_step = a.step >= 0 && b.step >= 0 ? (a.step > b.step) - (a.step < b.step) : 0;
    if (by_step && ledger_steps(l) == STEPS_RUN_ON)
        return by_step;
    int by_epoch = compare_numbers(a.epoch, b.epoch);
    return by_epoch ? by_epoch : by_step;
}

static bool is_placed(score_position at) {
    return at.step >= 0 || !isnan(at.epoch);
}

/* The last sample, if its position can be compared with a new one. */
static score_sample *last_of_lap(const ledger *l, const series *s) {
    score_sample *last = series_last(s);
    return last && last->serial >= l->lap_start ? last : NULL;
}

/* Drops the samples after that position, and those at it if `inclusive`. */
static void rewind_series(const ledger *l, series *s, score_position to, bool inclusive) {
    size_t kept = s->count;
    for (size_t i = s->count; i > 0 && s->samples[i - 1].serial >= l->lap_start; i--) {
        score_position at = s->samples[i - 1].at;
        if (!is_placed(at))
            continue;
        bool before_epochs = isnan(at.epoch) && !isnan(to.epoch) && ledger_steps(l) != STEPS_RUN_ON;
        if (before_epochs || compare(l, at, to) < (inclusive ? 0 : 1))
            break;
        kept = i - 1;
    }
    series_truncate(s, kept, to.step);
}

/* What other series said of the replayed stretch goes too: it was about a model that is gone. */
static void rewind_all(ledger *l, series *cause, score_position to) {
    rewind_series(l, cause, to, true);
    for (size_t i = 0; cause == l->loss && i < l->count; i++)
        if (l->series[i] != cause)
            rewind_series(l, l->series[i], to, false);
}

static bool same_source(series_source a, series_source b) {
    return a.stream == b.stream && a.rank == b.rank;
}

/* A series listens to one rank, until another gets ahead of it. */
static bool is_echo(const ledger *l, const series *s, const ledger_entry *entry) {
    const score_sample *last = series_last(s);
    return last && s->attempt == l->attempt && !same_source(s->source, entry->source) &&
           compare(l, entry->at, last->at) <= 0;
}

static bool redraws(const ledger *l, const series *s, const ledger_entry *entry) {
    const score_sample *last = series_last(s);
    if (!last || !s->open || s->attempt != l->attempt)
        return false;
    if (isnan(entry->at.epoch) || isnan(last->at.epoch))
        return isnan(entry->at.epoch) && isnan(last->at.epoch) && entry->at.step >= last->at.step;
    return floor(entry->at.epoch) == floor(last->at.epoch);
}

static void put(ledger *l, series *s, const ledger_entry *entry, double value, bool replace) {
    if (replace) {
        score_sample *last = series_last(s);
        *last = (score_sample){entry->at, value, last->index, l->serial};
    } else {
        series_append(s, entry->at, value, l->serial);
    }
    l->revision += s->total <= POINTS_TO_CONVINCE;
    s->source = entry->source;
    s->attempt = l->attempt;
    s->open = entry->reading->plan->bar || entry->reading->line.redrawn;
}

static void learn_habit(series *s, score_position last, score_position now) {
    bool next_epoch = now.epoch > last.epoch || (isnan(last.epoch) && !isnan(now.epoch));
    if (!next_epoch || last.step < 0)
        return;
    if (now.step <= last.step)
        s->steps = STEPS_RESTART;
    else if (s->steps == STEPS_UNKNOWN && !isnan(last.epoch))
        s->steps = STEPS_RUN_ON;
}

/* Counters that go back mean a replay, unless they had run their course or only count batches:
 * then a new stage has begun, such as fine-tuning, the next fold or an unannounced epoch. */
static bool starts_lap(const ledger *l, const series *s, const ledger_entry *entry, double value) {
    if (s->attempt != l->attempt || value == s->samples[0].value)
        return false;
    if (l->stage_announced ||
        (isnan(entry->at.epoch) && !plan_has(entry->reading->plan, ROLE_STEP)))
        return true;
    return l->at_end && s->total > POINTS_TO_CONVINCE &&
           compare(l, entry->at, s->samples[0].at) <= 0;
}

static bool is_convincing(const series *s) {
    return s->count && (!s->doubtful || s->total >= POINTS_TO_CONVINCE);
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

/* Makes way for a loss at the entry's position. False if it only repeats the last one. */
static bool admit_loss(ledger *l, series *s, const ledger_entry *entry, double value, double sum) {
    const score_sample *last = last_of_lap(l, s);
    bool resumed = s->attempt != l->attempt;
    if (!last || !is_placed(entry->at) || !(resumed || entry->own_step || entry->own_epoch))
        return true;
    score_position at = entry->at;
    if (entry->own_step && !resumed)
        learn_habit(s, last->at, at);
    else if (!entry->own_step && entry->own_epoch)
        at.step = -1;
    bool next_epoch = s->steps == STEPS_RESTART && at.epoch > last->at.epoch;
    int order = next_epoch ? 1 : compare(l, at, last->at);
    if (order > 0 || (!resumed && isnan(last->at.epoch) && !isnan(at.epoch)))
        return true;
    if (order == 0 && !resumed)
        return !entry->own_step && sum != s->line_sum;
    if (starts_lap(l, s, entry, value))
        l->lap_start = l->serial;
    else
        rewind_all(l, s, at);
    return true;
}

static void add_to_trace(ledger *l, score_position at, const ledger_receipt *receipt) {
    l->trace.limit = OTHER_LIMIT;
    if (!receipt->redraws)
        series_truncate(&l->trace, 0, -1);
    series_append(&l->trace, at, receipt->loss_value, l->serial);
}

static bool record_loss(ledger *l, series *s, const ledger_entry *entry, double sum,
                        ledger_receipt *receipt) {
    if (is_echo(l, s, entry))
        return false;
    receipt->redraws = redraws(l, s, entry);
    receipt->advances = !receipt->redraws || entry->at.step > series_last(s)->at.step;
    if (!receipt->redraws && !admit_loss(l, s, entry, receipt->loss_value, sum))
        return false;
    if (s->attempt != l->attempt)
        s->not_finite = 0;
    put(l, s, entry, receipt->loss_value, receipt->redraws);
    s->line_sum = sum;
    /* A run may be stopped for this, so a lone remark such as "loss: inf" does not count. */
    bool reports = s->total > 1 || plan_has_counter(entry->reading->plan);
    s->not_finite =
        isfinite(receipt->loss_value) ? 0 : s->not_finite + (receipt->advances && reports);
    if (s != l->loss && is_convincing(s) && (!l->loss || outranks(s, l->loss))) {
        l->loss = s;
        l->revision++;
    }
    if (s == l->loss) {
        l->at_end = entry->at_end;
        l->stage_announced = false;
    }
    if (entry->at.step > s->highest_step)
        s->highest_step = entry->at.step;
    if (s == l->loss && s->total == 1 && receipt->advances && (s->open || receipt->redraws))
        add_to_trace(l, entry->at, receipt);
    receipt->loss = s;
    return true;
}

/* A validation pass may report after every batch; its last word is its result. */
static bool restates(const ledger *l, const series *s, const ledger_entry *entry) {
    const score_sample *last = last_of_lap(l, s);
    if (!last || !is_placed(entry->at) || compare(l, entry->at, last->at) != 0)
        return false;
    const score_sample *loss = series_last(l->loss);
    bool trained_since = loss && loss->serial > last->serial && s->attempt == l->attempt;
    return entry->own_step || (s->validation && !trained_since);
}

static bool record_other(ledger *l, series *s, const ledger_entry *entry, double value,
                         ledger_receipt *receipt) {
    if (is_echo(l, s, entry))
        return false;
    const score_sample *last = last_of_lap(l, s);
    /* A bar goes on showing the last validation's scores all through the next epoch. */
    if (last && s->validation && entry->reading->plan->bar && !entry->count_complete &&
        last->value == value && entry->reading->plan->loss != PLAN_NONE)
        return false;
    bool resumed = s->attempt != l->attempt;
    bool leads = !l->loss && (entry->own_step || entry->own_epoch);
    if (last && (resumed || leads) && compare(l, entry->at, last->at) < 0)
        rewind_series(l, s, entry->at, true);
    bool redrawn = redraws(l, s, entry);
    receipt->redraws |= redrawn && !receipt->loss;
    receipt->concludes |= s->validation && entry->count_complete && (!last || last->value != value);
    put(l, s, entry, value, redrawn || restates(l, s, entry));
    return true;
}

void ledger_record(ledger *l, const ledger_entry *entry, ledger_receipt *receipt) {
    line_plan *plan = entry->reading->plan;
    double values[PLAN_MOST_FIELDS];
    double sum = 0;
    for (size_t i = 0; i < plan->field_count; i++)
        sum += values[i] = plan_value(&plan->fields[i], entry->reading->numbers);
    for (size_t i = 0; entry->held_out && i < plan->field_count; i++)
        if (plan->fields[i].mean_follows && is_moved(entry, &plan->fields[i]))
            values[i] = numeral_value(&entry->reading->numbers[plan->fields[i].number + 1]);
    l->serial++;
    series *loss = plan->loss == PLAN_NONE ? NULL : series_for(l, entry, &plan->fields[plan->loss]);
    if (loss && loss->origin) {
        receipt->loss_value = values[plan->loss];
        /* A repeated loss may come with news, but an echo of it with none. */
        if (!record_loss(l, loss, entry, sum, receipt) && !plan->validates)
            return;
    }
    for (size_t i = 0; i < plan->field_count; i++) {
        series *s = series_for(l, entry, &plan->fields[i]);
        if (s && (s->origin ? s == receipt->loss : record_other(l, s, entry, values[i], receipt)))
            receipt->values[receipt->count++] =
                (score_value){s == l->loss ? "loss" : s->name, values[i], s->validation};
    }
}

void ledger_add_timer(ledger *l, const char *name, size_t length, double seconds, opt_real joules) {
    score_timer *timer = NULL;
    for (size_t i = 0; !timer && i < l->timer_count; i++)
        if (!strncmp(l->timers[i].name, name, length) && !l->timers[i].name[length])
            timer = &l->timers[i];
    if (!timer && l->timer_count == LEDGER_MOST_TIMERS) {
        l->names_dropped = true;
        return;
    }
    if (!timer) {
        timer = ARRAY_ADD(l->timers, l->timer_count);
        timer->name = str_ndup(name, length);
    }
    timer->count++;
    timer->seconds += seconds;
    if (joules.known)
        timer->joules = known_real(timer->joules.value + joules.value);
}

void ledger_name_epoch(ledger *l, double epoch) {
    for (size_t i = 0; i < l->count; i++) {
        series *s = l->series[i];
        for (size_t at = s->count; at > 0 && isnan(s->samples[at - 1].at.epoch); at--)
            s->samples[at - 1].at.epoch = epoch;
    }
}

void ledger_forget_steps(ledger *l) {
    for (size_t i = 0; i < l->count; i++) {
        series *s = l->series[i];
        for (size_t at = 0; at < s->count; at++)
            s->samples[at].at.step = -1;
        s->steps = STEPS_UNKNOWN;
    }
}

bool ledger_is_past_loss(const ledger *l, score_position at) {
    const score_sample *last = series_last(l->loss);
    return !last || compare(l, at, last->at) > 0;
}

/* The series that rates highest, and above 0; of equals, the longest. */
static const series *best_rated(const ledger *l, int (*rate)(const series *, const char *),
                                const char *wanted) {
    const series *best = NULL;
    int best_rating = 0;
    for (size_t i = 0; i < l->count; i++) {
        const series *s = l->series[i];
        int rating = is_convincing(s) ? rate(s, wanted) : 0;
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

const series *ledger_headline(const ledger *l) {
    return best_rated(l, rate_as_headline, NULL);
}

const series *ledger_metric(const ledger *l, const char *wanted) {
    if (!str_is_empty(wanted)) {
        bool is_loss = l->loss && (names_likeness(wanted, "loss") == NAMES_SAME ||
                                   names_likeness(wanted, l->loss->name) == NAMES_SAME);
        return is_loss ? l->loss : best_rated(l, rate_by_name, wanted);
    }
    const series *found = best_rated(l, rate_as_validation_loss, l->loss ? l->loss->name : NULL);
    found = found ? found : l->loss;
    found = found ? found : ledger_headline(l);
    return found ? found : best_rated(l, rate_as_any_score, NULL);
}
