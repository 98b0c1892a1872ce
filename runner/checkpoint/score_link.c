#include "checkpoint/score_link.h"

#include <math.h>
#include <stdlib.h>

enum { NOWHERE = -1 };

typedef enum { AXIS_EPOCH, AXIS_STEP } axis;
typedef enum { NO, YES, UNSURE } answer;

typedef struct {
    const timeline *line;
    const save_series *series;
    const save_facts *save;
    bool over;
    bool placed;    /* it is known which reports came before the save */
    int64_t anchor; /* the last of those, or NOWHERE */
} query;

/* The reports that a save's position and its score come from. */
typedef struct {
    int64_t at, scored;
    bool unsure;
} match;

static const match no_match = {NOWHERE, NOWHERE, true};

static const timeline_report *report_at(const query *q, int64_t index) {
    return index >= 0 && index < (int64_t)q->line->count ? &q->line->reports[index] : NULL;
}

static opt_int position_of(const timeline_report *report, axis along) {
    return along == AXIS_STEP ? report->scores.step : timeline_epoch_of(&report->scores);
}

static opt_int label_of(const save_facts *save, axis along) {
    opt_int stated = along == AXIS_STEP ? save->step : save->epoch;
    return stated.known ? stated : save->number;
}

static opt_int logged_of(const save_sample *sample, axis along) {
    return along == AXIS_STEP ? sample->log_step : sample->log_epoch;
}

static bool is_at_same_place(const timeline_report *a, const timeline_report *b) {
    return opt_real_equal(a->scores.epoch, b->scores.epoch) &&
           a->scores.step.value == b->scores.step.value;
}

/* A score that was printed with no training between it and that report. One line with a loss may
 * lie between, since a summary often follows a validation. Where no counter tells a summary from
 * the next epoch's loss, the order at the first save does. */
static int64_t score_before(const query *q, int64_t at) {
    const timeline_report *from = report_at(q, at);
    int losses = from && q->line->validates && q->series->precedes_scores &&
                 !from->scores.epoch.known && !from->scores.step.known;
    for (int64_t i = at; i >= 0 && losses <= 1; i--) {
        const timeline_report *report = report_at(q, i);
        if (q->line->validates && !is_at_same_place(report, report_at(q, at)))
            break;
        if (report->scores.score.known)
            return i;
        losses += report->trains;
    }
    return NOWHERE;
}

/* The same for a trainer that saves first. The last drawing of a bar may still move the step. */
static int64_t score_after(const query *q, int64_t at) {
    const timeline_report *from = report_at(q, at), *report;
    bool in_bar = from->unfinished || !from->trains;
    int losses = 0;
    for (int64_t i = at + 1; (report = report_at(q, i)); i++) {
        losses += report->trains && !report->unfinished;
        if (losses > 1 || !opt_real_equal(report->scores.epoch, from->scores.epoch) ||
            (report->trains && !in_bar && !is_at_same_place(report, from)))
            break;
        if (report->scores.score.known)
            return i;
    }
    return NOWHERE;
}

static int64_t score_beside(const query *q, int64_t at) {
    int64_t before = score_before(q, at);
    return before != NOWHERE ? before : score_after(q, at);
}

/* Whether the save came much sooner before the next report than after the last. */
static answer is_nearer_to_next(const query *q) {
    const timeline_report *last = report_at(q, q->anchor), *next = report_at(q, q->anchor + 1);
    if (!next || !q->save->began.time.known)
        return next ? UNSURE : NO;
    double since = q->save->began.time.value - last->latest;
    double until = next->earliest - q->save->began.time.value;
    if (since > APART && until < since / 4)
        return YES;
    return until > APART && since < until / 4 ? NO : UNSURE;
}

static match match_before_all_reports(const query *q) {
    const timeline_report *first = report_at(q, 0);
    bool prompt = q->placed && first && q->save->began.time.known &&
                  first->earliest - q->save->began.time.value < APART;
    /* Where several saves came before the first report, the output is being held back. */
    if (prompt && q->series->count > 1 && q->series->unreported == 1)
        return (match){0, score_beside(q, 0), false};
    return no_match;
}

/* Several saves at one place in the log, and then several scores at once. */
static bool was_held_back(const query *q) {
    const timeline_report *next = report_at(q, q->anchor + 1), *report;
    const save_sample *own = save_series_sample(q->series, q->save->ordinal);
    const save_sample *before = save_series_sample(q->series, q->save->ordinal - 1);
    if (!next || q->save->ordinal == 0 || (own && before && own->place != before->place))
        return false;
    int scores = 0;
    for (int64_t i = q->anchor + 1; (report = report_at(q, i)) && report->earliest <= next->latest;
         i++)
        scores += report->scores.score.known;
    return scores > 1 && q->series->repeats;
}

/* By where the log stood alone. */
static match match_by_place(const query *q) {
    const timeline_report *last = report_at(q, q->anchor), *next = report_at(q, q->anchor + 1);
    if (!last)
        return match_before_all_reports(q);
    if (last->before_gap || was_held_back(q))
        return no_match;
    if (last->scores.score.known && next && next->scores.score.known &&
        !is_at_same_place(last, next)) {
        answer later = is_nearer_to_next(q);
        if (later == YES)
            return (match){q->anchor + 1, q->anchor + 1, false};
        if (later == UNSURE && q->series->unreported && q->line->validates)
            return (match){q->anchor, NOWHERE, true};
    }
    /* Training has gone on since the save before, though the log has not. */
    const save_sample *own = save_series_sample(q->series, q->save->ordinal);
    const save_sample *before = save_series_sample(q->series, q->save->ordinal - 1);
    bool stale = q->line->validates && own && before && own->place == before->place;
    return (match){q->anchor, stale ? score_after(q, q->anchor) : score_beside(q, q->anchor),
                   false};
}

/* The nearest report to `from` with that position; if `scored`, one with a score in the same fold.
 */
static int64_t nearest_at(const query *q, int64_t from, axis along, int64_t position, bool scored) {
    int64_t count = (int64_t)q->line->count;
    for (int64_t away = 0; from - away >= 0 || from + away + 1 < count; away++) {
        int64_t sides[] = {from - away, from + away + 1};
        for (size_t i = 0; i < 2; i++) {
            const timeline_report *report = report_at(q, sides[i]);
            if (report && position_of(report, along).known &&
                position_of(report, along).value == position &&
                (!scored ||
                 (report->scores.score.known && report->fold == report_at(q, from)->fold)))
                return sides[i];
        }
    }
    return NOWHERE;
}

/* How the labels of the recent saves differ from the log's position at the time. */
typedef struct {
    int64_t count, least, most;
    int64_t label_span, log_span;
} lags;

static lags lags_of(const save_series *series, axis along) {
    lags found = {.least = INT64_MAX, .most = INT64_MIN};
    const save_sample *newest = NULL, *sample;
    for (int64_t i = series->count - 1; (sample = save_series_sample(series, i)); i--) {
        opt_int label = label_of(&sample->facts, along), logged = logged_of(sample, along);
        if (!label.known || !logged.known)
            continue;
        newest = newest ? newest : sample;
        int64_t lag = label.value - logged.value;
        found = (lags){found.count + 1, lag < found.least ? lag : found.least,
                       lag > found.most ? lag : found.most,
                       label_of(&newest->facts, along).value - label.value,
                       logged_of(newest, along).value - logged.value};
    }
    return found;
}

/* Whether the numbers count from somewhere else than the log does: they go on from an earlier
 * training, begin again after a resume, or tell the time. Late output would also put them ahead of
 * the log, but then a save comes before the first report. */
static bool counts_from_elsewhere(const query *q, axis along) {
    const save_sample *first = &q->series->first;
    opt_int start = position_of(&q->line->first, along);
    lags seen = lags_of(q->series, along);
    if (q->series->unreported || !logged_of(first, along).known)
        return false;
    int64_t label = label_of(&first->facts, along).value;
    return (q->line->first.trains && start.known && label < start.value - 1 &&
            label < logged_of(first, along).value - 1) ||
           (seen.count > 1 && seen.log_span > 0 && seen.least > 1 &&
            seen.least > seen.log_span / (seen.count - 1));
}

/* Whether the save's number counts what the log counts, and not saves, samples or seconds. */
static answer is_on_scale(const query *q, axis along) {
    const timeline_report *last = report_at(q, q->anchor), *next = report_at(q, q->anchor + 1);
    bool stated = (along == AXIS_STEP ? q->save->step : q->save->epoch).known;
    opt_int label = label_of(q->save, along);
    if (!label.known || !position_of(timeline_last(q->line), along).known ||
        (along == AXIS_STEP && q->line->steps_restart) || (!stated && q->series->in_turn) ||
        counts_from_elsewhere(q, along))
        return NO;
    if (stated && along == AXIS_EPOCH)
        return YES;
    int64_t logged = last ? position_of(last, along).value : 0;
    int64_t found = nearest_at(q, q->anchor, along, label.value, false);
    /* Output that was held back arrives all at once. */
    if (next && found > q->anchor && report_at(q, found)->earliest <= next->latest + APART)
        return YES;
    if (last && label.value >= logged - (stated || q->series->count == 1) &&
        label.value <= (next && along == AXIS_STEP ? position_of(next, along).value : logged) + 1)
        return YES;
    lags seen = lags_of(q->series, along);
    /* A closing save, a little way past the last report. */
    if (seen.label_span <= 0 && stated && along == AXIS_STEP && !next && label.value > logged &&
        label.value - logged < logged / 2)
        return YES;
    if (seen.label_span <= 0)
        return !q->over ? UNSURE : stated && found != NOWHERE;
    double slope = (double)seen.log_span / (double)seen.label_span;
    return slope > 0.6 && slope < 1.6;
}

/* With no save to compare with the log, only their ends can show a difference in counting. */
static opt_int shift_of_unreported(const query *q, int64_t lowest) {
    const save_sample *newest = save_series_sample(q->series, q->series->count - 1);
    int64_t first = q->line->first_epoch.value;
    int64_t last = position_of(timeline_last(q->line), AXIS_EPOCH).value;
    int64_t highest = label_of(&newest->facts, AXIS_EPOCH).value;
    if (lowest == first - 1)
        return (opt_int){q->over, highest < last};
    if (lowest <= first || q->line->lowest_epoch.value > 0)
        return known_int(0);
    return (opt_int){highest == last + 1, -1};
}

/* For saves that begin just after the validation of the epoch that follows theirs: a writer that is
 * a whole epoch late does that too. Every fifth epoch is 4, 9, 14 from zero, and else 5, 10, 15. */
static bool looks_counted_from_zero(const query *q, const lags *seen) {
    /* Its first version went unseen, or it is the run's last word. */
    if (!q->save->is_numbered &&
        (q->series->first.facts.is_rewrite || !report_at(q, q->anchor + 1)))
        return q->over || seen->count > 1;
    int64_t gap = seen->count > 1 ? seen->label_span / (seen->count - 1) : 0;
    return gap > 1 && (label_of(q->save, AXIS_EPOCH).value + 1) % gap == 0;
}

/* What to add to a save's epoch to get the log's: one may count from 0 and the other from 1. */
static opt_int epoch_shift(const query *q) {
    lags seen = lags_of(q->series, AXIS_EPOCH);
    int64_t first = q->line->first_epoch.value;
    int64_t lowest = label_of(&q->series->first.facts, AXIS_EPOCH).value;
    if (seen.count == 0)
        return shift_of_unreported(q, lowest);
    /* Ahead of the log: it saves before it prints, or it names the epoch that comes next. */
    if (seen.least == 1 && seen.most == 1 && lowest > first) {
        answer later = q->anchor == NOWHERE ? UNSURE : is_nearer_to_next(q);
        return known_int(later == NO || (later == UNSURE && !q->line->lowest_epoch.value) ? -1 : 0);
    }
    if (seen.most >= 0)
        return known_int(0);
    /* Behind the log: it counts from 0, or it saves in the background. */
    if (lowest < first)
        return known_int(1);
    bool every_epoch = lowest == first && seen.count > 1 && seen.label_span < seen.count;
    if (every_epoch || seen.least < -1 || q->anchor == NOWHERE ||
        score_before(q, q->anchor) == NOWHERE)
        return known_int(0);
    return (opt_int){looks_counted_from_zero(q, &seen), 1};
}

/* Whether the log, counting in fractions, ends the anchor's epoch in lines that may have been on
 * their way through a buffer or a terminal when the save began. */
static bool ends_epoch_meanwhile(const query *q, int64_t epoch) {
    const timeline_report *last = report_at(q, q->anchor), *next;
    if (!last || last->scores.epoch.value >= (double)epoch)
        return false;
    double until = fmax(last->latest, q->save->began.time.value);
    for (int64_t i = q->anchor + 1; (next = report_at(q, i)) && next->earliest <= until; i++)
        if (next->scores.epoch.value == (double)epoch)
            return true;
    return false;
}

static match match_by_epoch(const query *q) {
    opt_int shift = epoch_shift(q);
    int64_t label = label_of(q->save, AXIS_EPOCH).value, epoch = label + shift.value;
    int64_t at = nearest_at(q, q->anchor, AXIS_EPOCH, epoch, false);
    bool among_folds = timeline_last(q->line)->fold > 0 && q->anchor == NOWHERE &&
                       (!q->placed || q->series->unreported > 1 || q->save->ordinal > 0);
    if (!shift.known || among_folds)
        return no_match;
    /* The log may skip epochs, or have been cut off before this one. */
    if (at == NOWHERE)
        return (match){q->anchor, NOWHERE,
                       q->anchor == NOWHERE || (q->over && q->series->count == 1)};
    bool is_at_end = at != q->anchor || ends_epoch_meanwhile(q, epoch);
    for (const timeline_report *next; is_at_end && (next = report_at(q, at + 1)) &&
                                      position_of(next, AXIS_EPOCH).value == epoch;)
        at++;
    int64_t scored = score_beside(q, at);
    const save_sample *following = save_series_sample(q->series, q->save->ordinal + 1);
    bool is_mid_epoch = following && label_of(&following->facts, AXIS_EPOCH).value == label;
    if (scored == NOWHERE && !is_mid_epoch)
        scored = nearest_at(q, at, AXIS_EPOCH, epoch, true);
    return (match){at, scored, false};
}

/* A validation that gives no step has that of the last loss. */
static bool gives_its_step(const query *q, int64_t index) {
    const timeline_report *scored = report_at(q, index), *report;
    if (scored->trains || (scored->names_place && !scored->scores.epoch.known))
        return true;
    while ((report = report_at(q, --index)) && is_at_same_place(report, scored))
        if (report->trains)
            return false;
    return q->line->first.trains && scored->scores.step.known &&
           (!report || report->scores.step.value != scored->scores.step.value);
}

static match match_by_step(const query *q) {
    int64_t step = label_of(q->save, AXIS_STEP).value;
    const timeline_report *last = report_at(q, q->anchor);
    if (!last && timeline_last(q->line)->fold > 0)
        return no_match;
    int64_t at = nearest_at(q, q->anchor, AXIS_STEP, step, false);
    /* One of the two may count from 0. */
    if (last && llabs(last->scores.step.value - step) == 1 &&
        (at == NOWHERE || nearest_at(q, at, AXIS_STEP, step, true) == NOWHERE))
        return (match){q->anchor, score_beside(q, q->anchor), false};
    if (at != NOWHERE) {
        int64_t scored = nearest_at(q, at, AXIS_STEP, step, true);
        return (match){at, q->line->validates || scored != NOWHERE ? scored : score_before(q, at),
                       false};
    }
    if (!last || last->scores.step.value > step)
        return (match){NOWHERE, NOWHERE, !last};
    /* Between two reports. */
    match found = match_by_place(q);
    const timeline_report *scored = report_at(q, found.scored);
    if (scored && q->line->validates &&
        (gives_its_step(q, found.scored) || scored->scores.step.value != last->scores.step.value ||
         (found.scored <= q->anchor && is_nearer_to_next(q) == YES &&
          q->save->began.time.value - last->latest > 1)))
        found.scored = NOWHERE;
    return found;
}

static match match_of(const query *q) {
    answer by_step = is_on_scale(q, AXIS_STEP);
    answer by_epoch = is_on_scale(q, AXIS_EPOCH);
    const timeline_report *last = report_at(q, q->anchor);
    /* A bare number that is the log's epoch is not also a step of long ago. */
    bool is_epoch =
        by_epoch == YES && !q->save->step.known &&
        (q->save->epoch.known || !last || last->scores.step.value != q->save->number.value);
    if (by_step == YES && !is_epoch)
        return match_by_step(q);
    match found = by_epoch == YES ? match_by_epoch(q) : match_by_place(q);
    found.unsure |=
        by_epoch != YES && (by_step == UNSURE || by_epoch == UNSURE ||
                            save_series_doubts(q->series, q->line, q->save, (size_t)(q->anchor + 1),
                                               report_at(q, found.scored)));
    return found;
}

/* Whether the log has yet to get past the save: nothing has come since it began, or output runs
 * behind and is short of its epoch or step. */
static bool is_ahead_of_log(const query *q) {
    if (!report_at(q, q->anchor + 1))
        return true;
    for (axis along = AXIS_EPOCH; along <= AXIS_STEP; along++)
        if (position_of(timeline_last(q->line), along).value < label_of(q->save, along).value &&
            is_on_scale(q, along) == YES)
            return true;
    return false;
}

/* Whether what the trainer has gone on to report leaves nothing to wait for. */
static bool is_final(const query *q, const match *found) {
    int64_t from = found->at > q->anchor ? found->at : q->anchor;
    int64_t later_saves = q->series->count - 1 - q->save->ordinal;
    bool trained_on = false, validated_on = false;
    const timeline_report *report;
    for (int64_t i = from + 1; !(trained_on && validated_on) && (report = report_at(q, i)); i++) {
        trained_on |= report->trains && !report->unfinished;
        validated_on |= report->scores.score.known &&
                        report->scores.step.value >= report_at(q, from)->scores.step.value &&
                        report->scores.epoch.value > report_at(q, from)->scores.epoch.value;
    }
    const timeline_report *at = report_at(q, found->at);
    if (at && found->scored == NOWHERE && q->line->validates_late &&
        (!q->line->validations || timeline_is_behind(&q->line->validated, &at->scores)))
        return false;
    if (later_saves >= SAVES_AWAITED)
        return from != NOWHERE && (trained_on || found->at != NOWHERE);
    /* The first validation may be yet to come. */
    if (!q->line->validates)
        return trained_on && (q->series->count > 2 || q->save->ordinal > 1);
    return found->scored != NOWHERE ? trained_on || validated_on : validated_on;
}

/* Validations that run behind and do not say whose they are begin late, end in a pile, and are as
 * many as the saves. */
static bool may_end_in_backlog(const timeline *line, const save_series *series, bool over) {
    return line->validates && line->first.trains && line->piled > 1 && !line->piles_recur &&
           series->count > 2 && series->second_place > 0 &&
           series->second_place <= line->unscored.value &&
           (over ? line->validations == series->count : line->validations <= series->count);
}

/* A validation has the last loss before it, but that of its own epoch and step may follow. A NaN
 * there may be from after the save. */
static const timeline_report *with_own_loss(const query *q, int64_t index) {
    const timeline_report *at = report_at(q, index), *next;
    if (!at || !at->scores.epoch.known || !at->scores.step.known)
        return at;
    while ((next = report_at(q, index++)) && is_at_same_place(at, next))
        if (next->trains)
            return isfinite(next->scores.loss.value) ? next : at;
    return at;
}

static bool lies_past(const query *q, const timeline_report *at) {
    return q->save->step.known && q->save->step.value - 1 > at->scores.step.value &&
           is_on_scale(q, AXIS_STEP) == YES;
}

score_link score_link_find(const timeline *line, const save_series *series, const save_facts *save,
                           bool over) {
    if (line->count == 0)
        return (score_link){.state = over ? LINK_TOLD : LINK_OPEN};
    opt_int place = timeline_place(line, &save->began);
    query q = {line, series, save, over, place.known, place.value - 1};
    match found = match_of(&q);
    bool is_backlog = may_end_in_backlog(line, series, over);
    found.unsure |= is_backlog;
    score_link link = {.state = found.unsure ? LINK_UNTOLD : LINK_TOLD};
    bool is_early =
        found.unsure ? series->count - save->ordinal <= SERIES_SAMPLES / 2 : !is_final(&q, &found);
    if (!over && (is_early || is_backlog || is_ahead_of_log(&q)))
        link.state = LINK_OPEN;
    const timeline_report *scored = found.unsure ? NULL : report_at(&q, found.scored);
    const timeline_report *at = with_own_loss(
        &q, scored && scored->trains && found.scored > found.at ? found.scored : found.at);
    if (at)
        link.scores = at->scores;
    /* The log may give no steps, or none near this one. */
    if (at && (at->scores.step.known ? lies_past(&q, at) : save->step.known))
        link.scores.step = label_of(save, AXIS_STEP);
    link.scores.score = scored ? scored->scores.score : (opt_real){0};
    /* What cannot be placed may be from after a NaN. */
    const timeline_report *before = place.known ? report_at(&q, q.anchor) : timeline_last(line);
    if (!at && before && before->scores.loss.known && !isfinite(before->scores.loss.value))
        link.scores.loss = before->scores.loss;
    return link;
}
