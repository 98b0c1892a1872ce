#include "duties/checkpoints/reviews.h"

#include "base/str.h"
#include "os/path.h"
#include "scores/sources.h"

#include <string.h>

typedef struct {
    observed_moment when;
    size_t place; /* how many reports came before it */
    int64_t save;
    bool is_earlier; /* than the newest save at that time */
} reading;

typedef struct {
    const catalog *catalog;
    const timeline *line;
    double timed_since;
    reading *readings;
    size_t count;
    const catalog_entry *newest;
    review opening; /* of the newest save, if a round may follow it */
    reviews found;
} search;

/* The round at hand. */
typedef struct {
    const reading *first, *last;
    size_t unanswered; /* saves read since the last score */
    size_t scores;
    bool is_muddled;
} turns;

/* Whether it is a name of that series, or of a file in such a folder. */
static bool fits_series(const char *path, const char *series) {
    for (; *series; series++) {
        if (*series == '#' ? !char_is_digit(*path) : *path != *series)
            return false;
        path++;
        while (*series == '#' && (char_is_digit(*path) ||
                                  (*path == '.' && char_is_digit(path[1]) && series[2] != '#')))
            path++;
    }
    return !*path || *path == '/';
}

static size_t place_of(const search *s, timeline_moment moment) {
    moment.time.known &= moment.time.value >= s->timed_since;
    return (size_t)timeline_place(s->line, &moment).value;
}

static void add_reading(search *s, const char *path, observed_moment when) {
    const catalog_entry *newest = NULL, *read = NULL;
    for (size_t i = s->catalog->count; i > 0 && !read; i--) {
        const catalog_entry *e = &s->catalog->entries[i - 1];
        if (e->attempt != when.attempt || !catalog_is_listed(e) || e->is_image ||
            e->began.time.value > when.time)
            continue;
        newest = newest ? newest : e;
        read = path_below(path, e->path) ? e : NULL;
    }
    size_t place = place_of(
        s, (timeline_moment){known_real(when.time), when.rank, known_int(when.log_length)});
    bool is_earlier = !read || (read->save != newest->save &&
                                (str_equal(read->series, newest->series) ||
                                 place_of(s, read->began) != place_of(s, newest->began)));
    /* With no save before it, it is a version that has been written over, or the run's start. */
    if (place && (newest || checkpoint_name_numbers(path).counts))
        *ARRAY_ADD(s->readings, s->count) =
            (reading){when, place, read ? read->save : 0, is_earlier};
}

static int by_order(const void *left, const void *right) {
    const reading *a = left, *b = right;
    return (a->when.order > b->when.order) - (a->when.order < b->when.order);
}

/* By their series, since the trainer may have removed those that lost. */
static void gather_readings(search *s, const catalog_scope *scope, const observation *seen) {
    AUTO_JSON *series = json_object();
    for (size_t i = 0; i < s->catalog->count; i++) {
        const catalog_entry *e = &s->catalog->entries[i];
        if (e->attempt != seen->attempt || !catalog_is_listed(e) || e->is_image)
            continue;
        s->newest = e;
        json_object_set_new_nocheck(series, e->folder_counts ? e->path : e->series, json_true());
    }
    for (size_t i = 0; i < seen->read_count; i++) {
        const observed_read *read = &seen->reads[i];
        AUTO_FREE char *path = scope_spelled(scope, read->path);
        void *at = read->first.attempt == seen->attempt ? json_object_iter(series) : NULL;
        while (at && !fits_series(path, json_object_iter_key(at)))
            at = json_object_iter_next(series, at);
        if (at)
            add_reading(s, path, read->first);
        if (at && read->last.order != read->first.order)
            add_reading(s, path, read->last);
    }
    if (s->count)
        qsort(s->readings, s->count, sizeof *s->readings, by_order);
}

static void take_reading(turns *t, const reading *next) {
    t->unanswered += !t->unanswered || !next->save || next->save != t->last->save;
    t->first = t->first || !next->is_earlier ? t->first : next;
    t->last = next;
}

static void take_review(search *s, turns *t, size_t index) {
    reviews *found = &s->found;
    if (!found->count) {
        found->rest = *s->line;
        found->rest.reports = mem_resize(NULL, s->line->count, sizeof *s->line->reports);
        memcpy(found->rest.reports, s->line->reports, s->line->count * sizeof *s->line->reports);
    }
    if (!t->scores && s->opening.score.known)
        *ARRAY_ADD(found->all, found->count) = s->opening;
    timeline_report *report = &found->rest.reports[index];
    *ARRAY_ADD(found->all, found->count) = (review){t->last->save, report->scores.score};
    report->scores.score = (opt_real){0};
    report->scores.loss = report[-1].scores.loss;
    report->trains = false;
    t->is_muddled |= t->unanswered != 1;
    t->unanswered = 0;
    t->scores++;
}

static void end_round(search *s, turns *t, size_t end) {
    reviews *found = &s->found;
    const timeline_report *report = s->line->reports + end;
    bool opens = end < s->line->count && t->unanswered == 1 && !t->first && !report->trains;
    s->opening = opens ? (review){t->last->save, report->scores.score} : (review){0};
    if (t->first && t->scores) {
        bool is_closing = end == s->line->count && !found->round_count &&
                          s->newest->began.time.value < t->first->when.time;
        for (size_t i = 1; i <= t->scores; i++)
            found->all[found->count - i].score.known &=
                !t->is_muddled && (t->scores > 1 || is_closing);
        if (t->is_muddled && t->scores > 1)
            found->doubted_until = t->first->when.time;
        found->go_on = end == s->line->count;
        *ARRAY_ADD(found->rounds, found->round_count) = (review_round){t->first->when.time, end};
    }
    *t = (turns){0};
}

static bool is_at_same_place(const timeline_report *a, const timeline_report *b) {
    return b && !timeline_is_behind(&a->scores, &b->scores) &&
           !timeline_is_behind(&b->scores, &a->scores);
}

/* `scored` is the last report with a score. A loss is the training's while saves follow it. */
static bool is_review(const search *s, const turns *t, const timeline_report *report,
                      const timeline_report *scored) {
    if (!t->first || !report->scores.score.known || report->unfinished)
        return false;
    if (report->trains)
        return t->unanswered && !report->names_place && is_at_same_place(report, report - 1) &&
               (size_t)(report - s->line->reports) >= place_of(s, s->newest->began);
    return !report->names_place || is_at_same_place(report, scored);
}

reviews reviews_find(const catalog *c, const catalog_scope *scope, const observation *seen,
                     const timeline *line, double timed_since) {
    search s = {c, line, .timed_since = timed_since};
    gather_readings(&s, scope, seen);
    if (!s.newest || !s.count)
        return s.found;
    turns t = {0};
    const timeline_report *scored = NULL;
    for (size_t i = 0, next = 0; i < line->count; i++) {
        const timeline_report *report = &line->reports[i];
        while (next < s.count && s.readings[next].place <= i)
            take_reading(&t, &s.readings[next++]);
        if (report->stream >= SCORE_FILE_STREAM)
            continue;
        if (is_review(&s, &t, report, scored))
            take_review(&s, &t, i);
        else if (report->trains || report->scores.score.known ||
                 (i && timeline_is_behind(&report[-1].scores, &report->scores)))
            end_round(&s, &t, i);
        scored = report->scores.score.known ? report : scored;
    }
    end_round(&s, &t, line->count);
    free(s.readings);
    return s.found;
}

void reviews_free(reviews *found) {
    free(found->rest.reports);
    free(found->all);
    free(found->rounds);
}

bool reviews_precede(const reviews *found, const catalog_entry *entry) {
    size_t place = (size_t)timeline_place(&found->rest, &entry->began).value;
    for (size_t i = 0; i < found->round_count; i++)
        if (entry->began.time.value > found->rounds[i].since && place <= found->rounds[i].end)
            return true;
    return false;
}

score_link reviews_link(const reviews *found, const catalog_entry *entry, score_link link,
                        bool over) {
    bool is_doubted = entry->began.time.value < found->doubted_until;
    for (size_t i = 0; i < found->count && !link.scores.score.known; i++) {
        if (found->all[i].save != entry->save)
            continue;
        is_doubted = true;
        link.scores.score = found->all[i].score.known ? found->all[i].score : (opt_real){0};
    }
    if (found->go_on && !over)
        link.state = LINK_OPEN;
    else if (link.scores.score.known)
        link.state = LINK_TOLD;
    else if (is_doubted && link.state == LINK_TOLD)
        link.state = LINK_UNTOLD;
    return link;
}
