#include "history/run_scores.h"

#include "base/str.h"

/* A log that counts its steps as epochs must not fill the memory. */
enum { MOST_SPANS = 1 << 17 };

static void extend_spans(run_scores *scores, const score_moment *moment) {
    bool counted = moment->epoch.known && fabs(moment->epoch.value) < 1e15;
    opt_int epoch = counted ? known_int((int64_t)ceil(moment->epoch.value)) : (opt_int){0};
    epoch_span *span = scores->span_count ? &scores->spans[scores->span_count - 1] : NULL;
    bool same_attempt = span && span->last.attempt == moment->attempt;
    bool next_epoch = same_attempt && epoch.known && span->epoch.known &&
                      epoch.value != span->epoch.value && scores->span_count < MOST_SPANS;
    if (!same_attempt || next_epoch) {
        span = ARRAY_ADD(scores->spans, scores->span_count);
        span->first = *moment;
    }
    span->epoch = epoch.known ? epoch : span->epoch;
    span->last = *moment;
}

static void take_point(void *context, const score_moment *moment, const score_point *point) {
    run_scores *scores = context;
    /* A file's points follow the log's, so only one of the two can lay the epochs out. */
    bool from_file = point->stream >= SCORE_FILE_STREAM;
    if (from_file && !scores->spans_by_file && scores->span_count <= 1 && moment->epoch.known) {
        scores->spans_by_file = true;
        scores->span_count = 0;
        mem_release(&scores->spans);
    }
    if (from_file == scores->spans_by_file || !scores->span_count)
        extend_spans(scores, moment);
    if (!point->metric_value.known || !isfinite(point->metric_value.value))
        return;
    run_scores_extreme now = {point->metric_value, moment->time};
    bool first = !scores->lowest.value.known || !str_equal(scores->metric, point->metric);
    if (first)
        STR_COPY(scores->metric, point->metric);
    if (first || now.value.value < scores->lowest.value.value)
        scores->lowest = now;
    if (first || now.value.value > scores->highest.value.value)
        scores->highest = now;
}

bool run_scores_read(run_scores *scores, const run *r, errinfo *err) {
    *scores = (run_scores){0};
    scores->timed = timed_scores_open(r, take_point, scores, err);
    if (scores->timed)
        timed_scores_read(scores->timed, r, SIZE_MAX);
    return scores->timed != NULL;
}

void run_scores_free(run_scores *scores) {
    free(scores->spans);
    timed_scores_close(&scores->timed);
    *scores = (run_scores){0};
}

score_history run_scores_history(const run_scores *scores) {
    return scores->timed ? score_reader_history(timed_scores_reader(scores->timed))
                         : (score_history){0};
}

opt_real run_scores_best_time(const run_scores *scores) {
    if (!scores->lowest.value.known)
        return (opt_real){0};
    bool maximise = score_reader_progress(timed_scores_reader(scores->timed)).maximise;
    return known_real(maximise ? scores->highest.time : scores->lowest.time);
}
