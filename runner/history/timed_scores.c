#include "history/timed_scores.h"

#include "base/str.h"
#include "os/file.h"

#include <math.h>

typedef struct {
    score_moment at;
    int64_t offset;
    opt_real loss;
} mark;

struct timed_scores {
    run_feed *feed;
    timed_score_visitor visit;
    void *context;
    mark *marks;
    size_t mark_count;
    owner_cursor marks_read;
    /* The first mark that is not behind the reading: of the logs, and of the score files. */
    size_t next_mark[2];
    double last_time[2];
    const run *reading;
    mark first, last; /* the start of the attempt being read, and the end of its logs */
    size_t log_count;
    bool finished;
};

int score_moment_compare(const score_moment *a, const score_moment *b) {
    if (a->epoch.known && b->epoch.known && a->epoch.value != b->epoch.value)
        return a->epoch.value < b->epoch.value ? -1 : 1;
    if (a->step.known && b->step.known && a->step.value != b->step.value)
        return a->step.value < b->step.value ? -1 : 1;
    return 0;
}

static void take_mark(void *context, const json_t *record) {
    timed_scores *timed = context;
    opt_real time = jsonx_get_real(record, "t");
    if (!str_equal(jsonx_word(record, "e"), "mark") || !time.known)
        return;
    *ARRAY_ADD(timed->marks, timed->mark_count) = (mark){
        .at = {jsonx_get_int(record, "attempt").value, time.value, jsonx_get_real(record, "epoch"),
               jsonx_get_int(record, "step")},
        .offset = jsonx_get_int(record, "offset").value,
        .loss = jsonx_get_real(record, "loss"),
    };
}

static void frame_attempt(timed_scores *timed, int64_t number) {
    const run_state *state = &timed->reading->state;
    timed->first = (mark){.at.attempt = number};
    for (size_t i = 0; i < state->attempt_count; i++)
        if (state->attempts[i].number == number)
            timed->first.at.time = state->attempts[i].started;
    timed->last = timed->first;
    AUTO_STRVEC logs = {0};
    run_list_logs(timed->reading, number, &logs);
    timed->log_count = logs.count;
    for (size_t i = 0; i < logs.count; i++) {
        struct stat info;
        if (stat(logs.items[i], &info) != 0)
            continue;
        timed->last.offset += info.st_size;
        timed->last.at.time = fmax(timed->last.at.time, file_modified(&info));
    }
}

static bool share_between(double low, double value, double high, double *share) {
    if (!(low <= value && value <= high && low < high))
        return false;
    *share = (value - low) / (high - low);
    return true;
}

/* Offsets come after steps, because those of marks count the bytes of all ranks together. */
static double interpolate(const mark *before, const mark *point, const mark *after) {
    const score_moment *a = &before->at;
    const score_moment *p = &point->at;
    const score_moment *b = &after->at;
    double share = 1;
    bool placed =
        a->step.known && p->step.known && b->step.known &&
        share_between((double)a->step.value, (double)p->step.value, (double)b->step.value, &share);
    if (!placed && a->epoch.known && p->epoch.known && b->epoch.known &&
        a->epoch.value < p->epoch.value && p->epoch.value < b->epoch.value)
        placed = share_between(a->epoch.value, p->epoch.value, b->epoch.value, &share);
    if (!placed)
        share_between((double)before->offset, (double)point->offset, (double)after->offset, &share);
    return a->time + (b->time - a->time) * share;
}

/* Several marks can have the point's epoch and step: then it is the first that had read it. */
static bool is_behind(const mark *m, const mark *point, bool in_log) {
    if (in_log && m->at.attempt != point->at.attempt)
        return m->at.attempt < point->at.attempt;
    int order = score_moment_compare(&m->at, &point->at);
    return order < 0 || (in_log && m->offset < point->offset);
}

static bool is_mark_of(const mark *m, const mark *point) {
    return score_moment_compare(&m->at, &point->at) == 0 &&
           (point->at.step.known || !point->loss.known || m->loss.value == point->loss.value);
}

/* A score file outlasts attempts, so only the marks can tell which one wrote a point of it. */
static score_moment date(timed_scores *timed, const score_point *score) {
    int64_t attempt = feed_attempt(timed->feed);
    if (timed->first.at.attempt != attempt)
        frame_attempt(timed, attempt);
    bool in_log = score->stream < timed->log_count;
    mark point = {
        {attempt, 0, score->epoch, score->step}, in_log ? score->offset : -1, score->loss};
    size_t *next = &timed->next_mark[!in_log];
    while (*next < timed->mark_count && is_behind(&timed->marks[*next], &point, in_log))
        ++*next;
    const mark *after = *next < timed->mark_count ? &timed->marks[*next] : &timed->last;
    if (in_log && after->at.attempt != attempt)
        after = &timed->last;
    point.at.attempt = after->at.attempt;
    const mark *before = *next ? &timed->marks[*next - 1] : NULL;
    if (!before || before->at.attempt != point.at.attempt)
        before = point.at.attempt == attempt ? &timed->first : after;
    bool exact = after != &timed->last && is_mark_of(after, &point);
    double time = exact ? after->at.time : interpolate(before, &point, after);
    point.at.time = timed->last_time[!in_log] = fmax(time, timed->last_time[!in_log]);
    return point.at;
}

static void take_point(void *context, const score_point *point) {
    timed_scores *timed = context;
    score_moment moment = date(timed, point);
    timed->visit(timed->context, &moment, point);
}

timed_scores *timed_scores_open(const run *r, timed_score_visitor visit, void *context,
                                errinfo *err) {
    timed_scores *timed = mem_alloc(1, sizeof *timed);
    timed->visit = visit;
    timed->context = context;
    timed->feed = feed_open(r, take_point, timed, err);
    if (!timed->feed)
        timed_scores_close(&timed);
    return timed;
}

void timed_scores_close(timed_scores **timed) {
    if (!*timed)
        return;
    feed_close(&(*timed)->feed);
    free((*timed)->marks);
    mem_release(timed);
}

bool timed_scores_read(timed_scores *timed, const run *r, size_t budget) {
    owner_read(r->dir, "marks", &timed->marks_read, take_mark, timed);
    timed->reading = r;
    timed->first.at.attempt = -1;
    bool more = feed_read(timed->feed, r, budget);
    bool complete = !more && !run_state_open_attempt(&r->state);
    if (complete && !timed->finished)
        feed_finish(timed->feed, r);
    timed->finished = complete;
    return more;
}

score_reader *timed_scores_reader(timed_scores *timed) {
    return feed_reader(timed->feed);
}
