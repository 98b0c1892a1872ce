#include "history/timed_scores.h"

#include "base/str.h"
#include "os/file.h"

#include <math.h>

typedef struct {
    replay_moment at;
    int64_t offset;
    opt_real loss;
} mark;

struct run_replay {
    run_feed *feed;
    replay_visitor visit;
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

int replay_compare(const replay_moment *a, const replay_moment *b) {
    if (a->epoch.known && b->epoch.known && a->epoch.value != b->epoch.value)
        return a->epoch.value < b->epoch.value ? -1 : 1;
    if (a->step.known && b->step.known && a->step.value != b->step.value)
        return a->step.value < b->step.value ? -1 : 1;
    return 0;
}

static void take_mark(void *context, const json_t *record) {
    run_replay *replay = context;
    opt_real time = jsonx_get_real(record, "t");
    if (!str_equal(jsonx_word(record, "e"), "mark") || !time.known)
        return;
    *ARRAY_ADD(replay->marks, replay->mark_count) = (mark){
        .at = {jsonx_get_int(record, "attempt").value, time.value, jsonx_get_real(record, "epoch"),
               jsonx_get_int(record, "step")},
        .offset = jsonx_get_int(record, "offset").value,
        .loss = jsonx_get_real(record, "loss"),
    };
}

static void frame_attempt(run_replay *replay, int64_t number) {
    const run_state *state = &replay->reading->state;
    replay->first = (mark){.at.attempt = number};
    for (size_t i = 0; i < state->attempt_count; i++)
        if (state->attempts[i].number == number)
            replay->first.at.time = state->attempts[i].started;
    replay->last = replay->first;
    AUTO_STRVEC logs = {0};
    run_list_logs(replay->reading, number, &logs);
    replay->log_count = logs.count;
    for (size_t i = 0; i < logs.count; i++) {
        struct stat info;
        if (stat(logs.items[i], &info) != 0)
            continue;
        replay->last.offset += info.st_size;
        replay->last.at.time = fmax(replay->last.at.time, file_modified(&info));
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
    const replay_moment *a = &before->at;
    const replay_moment *p = &point->at;
    const replay_moment *b = &after->at;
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
    int order = replay_compare(&m->at, &point->at);
    return order < 0 || (in_log && m->offset < point->offset);
}

static bool is_mark_of(const mark *m, const mark *point) {
    return replay_compare(&m->at, &point->at) == 0 &&
           (point->at.step.known || !point->loss.known || m->loss.value == point->loss.value);
}

/* A score file outlasts attempts, so only the marks can tell which one wrote a point of it. */
static replay_moment date(run_replay *replay, const score_point *score) {
    int64_t attempt = feed_attempt(replay->feed);
    if (replay->first.at.attempt != attempt)
        frame_attempt(replay, attempt);
    bool in_log = score->stream < replay->log_count;
    mark point = {
        {attempt, 0, score->epoch, score->step}, in_log ? score->offset : -1, score->loss};
    size_t *next = &replay->next_mark[!in_log];
    while (*next < replay->mark_count && is_behind(&replay->marks[*next], &point, in_log))
        ++*next;
    const mark *after = *next < replay->mark_count ? &replay->marks[*next] : &replay->last;
    if (in_log && after->at.attempt != attempt)
        after = &replay->last;
    point.at.attempt = after->at.attempt;
    const mark *before = *next ? &replay->marks[*next - 1] : NULL;
    if (!before || before->at.attempt != point.at.attempt)
        before = point.at.attempt == attempt ? &replay->first : after;
    bool exact = after != &replay->last && is_mark_of(after, &point);
    double time = exact ? after->at.time : interpolate(before, &point, after);
    point.at.time = replay->last_time[!in_log] = fmax(time, replay->last_time[!in_log]);
    return point.at;
}

static void take_point(void *context, const score_point *point) {
    run_replay *replay = context;
    replay_moment moment = date(replay, point);
    replay->visit(replay->context, &moment, point);
}

run_replay *replay_open(const run *r, replay_visitor visit, void *context, errinfo *err) {
    run_replay *replay = mem_alloc(1, sizeof *replay);
    replay->visit = visit;
    replay->context = context;
    replay->feed = feed_open(r, take_point, replay, err);
    if (!replay->feed)
        replay_close(&replay);
    return replay;
}

void replay_close(run_replay **replay) {
    if (!*replay)
        return;
    feed_close(&(*replay)->feed);
    free((*replay)->marks);
    mem_release(replay);
}

bool replay_read(run_replay *replay, const run *r, size_t budget) {
    owner_read(r->dir, "marks", &replay->marks_read, take_mark, replay);
    replay->reading = r;
    replay->first.at.attempt = -1;
    bool more = feed_read(replay->feed, r, budget);
    bool complete = !more && !run_state_open_attempt(&r->state);
    if (complete && !replay->finished)
        feed_finish(replay->feed, r);
    replay->finished = complete;
    return more;
}

score_reader *replay_reader(run_replay *replay) {
    return feed_reader(replay->feed);
}
