#include "history/score_history.h"

#include "base/str.h"

/* A log that counts its steps as epochs must not fill the memory. */
enum { MOST_SPANS = 1 << 17 };

static void extend_spans(run_chronicle *story, const replay_moment *moment) {
    bool counted = moment->epoch.known && fabs(moment->epoch.value) < 1e15;
    opt_int epoch = counted ? known_int((int64_t)ceil(moment->epoch.value)) : (opt_int){0};
    epoch_span *span = story->span_count ? &story->spans[story->span_count - 1] : NULL;
    bool same_attempt = span && span->last.attempt == moment->attempt;
    bool next_epoch = same_attempt && epoch.known && span->epoch.known &&
                      epoch.value != span->epoch.value && story->span_count < MOST_SPANS;
    if (!same_attempt || next_epoch) {
        span = ARRAY_ADD(story->spans, story->span_count);
        span->first = *moment;
    }
    span->epoch = epoch.known ? epoch : span->epoch;
    span->last = *moment;
}

static void take_point(void *context, const replay_moment *moment, const score_point *point) {
    run_chronicle *story = context;
    extend_spans(story, moment);
    if (!point->metric_value.known || !isfinite(point->metric_value.value))
        return;
    chronicle_extreme now = {point->metric_value, moment->time};
    bool first = !story->lowest.value.known || !str_equal(story->metric, point->metric);
    if (first)
        STR_COPY(story->metric, point->metric);
    if (first || now.value.value < story->lowest.value.value)
        story->lowest = now;
    if (first || now.value.value > story->highest.value.value)
        story->highest = now;
}

bool chronicle_read(run_chronicle *story, const run *r, errinfo *err) {
    *story = (run_chronicle){0};
    story->replay = replay_open(r, take_point, story, err);
    if (story->replay)
        replay_read(story->replay, r, SIZE_MAX);
    return story->replay != NULL;
}

void chronicle_free(run_chronicle *story) {
    free(story->spans);
    replay_close(&story->replay);
    *story = (run_chronicle){0};
}

score_history chronicle_history(const run_chronicle *story) {
    return story->replay ? score_reader_history(replay_reader(story->replay)) : (score_history){0};
}

opt_real chronicle_best_time(const run_chronicle *story) {
    if (!story->lowest.value.known)
        return (opt_real){0};
    bool maximise = score_reader_progress(replay_reader(story->replay)).maximise;
    return known_real(maximise ? story->highest.time : story->lowest.time);
}
