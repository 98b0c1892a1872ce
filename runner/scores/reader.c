#include "scores/reader.h"

#include "base/memory.h"
#include "scores/explanation.h"
#include "scores/reader_parts.h"
#include "scores/scan/glued.h"
#include "scores/series/collate.h"
#include "scores/series/fast_path.h"
#include "scores/series/metric.h"
#include "scores/series/skip_redraws.h"
#include "scores/series/tracker.h"

#include <string.h>

/* A framework hides a loss that is not finite since mixed precision gets over one now and then. */
enum { LEAST_HIDDEN_NANS = 3 };

typedef enum { ENDS_UNKNOWN, ENDS_RETURNS, ENDS_FEEDS } line_ends;

typedef struct {
    line_splitter lines;
    line_ends ends;
    int64_t line_feeds;
    parser_context parsing;
    tracker_context tracking;
} stream_state;

struct score_reader {
    score_options options; /* without its texts */
    char *metric;
    int goal; /* 1 for the highest, -1 for the lowest, 0 to go by the metric's name */
    parser *parser;
    tracker tracker;
    series_join *join; /* borrowed, or NULL */
    stream_state *streams;
    size_t stream_count;
    progress_pace step_pace, fraction_pace;
    double seconds;
    record_result result;
    score_explanation *explanation; /* borrowed, or NULL */
    int64_t ambiguous_lines;
    shape scratch;
    const char *metric_name; /* as of that revision of the series set */
    unsigned revision;
    /* A bar's point, which is reported once no redrawing can replace it. */
    bool holding;
    score_point held;
    score_value held_values[MOST_FIELDS];
};

score_reader *score_reader_new(const score_options *options, errinfo *err) {
    parser *lines = parser_new(options->pattern, err);
    if (!lines)
        return NULL;
    score_reader *reader = mem_alloc(1, sizeof *reader);
    reader->options = *options;
    reader->options.pattern = reader->options.metric = reader->options.goal = NULL;
    reader->metric = str_dup(options->metric);
    reader->goal = str_equal(options->goal, "max") - str_equal(options->goal, "min");
    reader->parser = lines;
    reader->tracker = tracker_new(options->detail);
    return reader;
}

static void close_streams(score_reader *reader) {
    for (size_t i = 0; i < reader->stream_count; i++) {
        lines_free(&reader->streams[i].lines);
        buffer_free(&reader->streams[i].parsing.header);
    }
    mem_release(&reader->streams);
    reader->stream_count = 0;
}

void score_reader_free(score_reader **reader) {
    if (!*reader)
        return;
    close_streams(*reader);
    series_set_free(&(*reader)->tracker.set);
    parser_free(&(*reader)->parser);
    shape_free(&(*reader)->scratch);
    free((*reader)->metric);
    mem_release(reader);
}

tracker *score_reader_tracker(score_reader *reader) {
    return &reader->tracker;
}

void score_reader_show_join(score_reader *reader, series_join *join) {
    reader->join = join;
}

static const series_set *shown_set(const score_reader *reader) {
    if (!reader->join)
        return &reader->tracker.set;
    const series_set *set = join_refresh(reader->join);
    join_settle(reader->join, NULL);
    return set;
}

static const series *settled(const score_reader *reader, const series *s) {
    if (reader->join)
        join_settle(reader->join, s);
    return s;
}

static void release_held(score_reader *reader) {
    if (reader->holding)
        reader->options.on_point(reader->options.context, &reader->held);
    reader->holding = false;
}

static const char *name_of(const series_set *set, const series *s) {
    return !s ? "" : s == set->loss ? "loss" : s->name;
}

static void add_metric(score_reader *reader, score_point *point) {
    const series_set *set = &reader->tracker.set;
    if (!reader->metric_name || reader->revision != set->revision)
        reader->metric_name = name_of(set, metric_choose(set, reader->metric));
    reader->revision = set->revision;
    point->metric = reader->metric_name;
    for (size_t i = 0; i < point->value_count; i++)
        if (str_equal(point->values[i].name, point->metric))
            point->metric_value = known_real(point->values[i].value);
}

static void report(score_reader *reader, const parsed_line *r, score_point *point) {
    add_metric(reader, point);
    if (!reader->result.redraws)
        release_held(reader);
    /* Validation scores are the last thing that a bar gains, and checkpoints wait for them. */
    bool final = reader->result.concludes && !r->line.redrawn;
    reader->holding = (r->map->bar || r->line.redrawn) && !final;
    if (!reader->holding) {
        reader->options.on_point(reader->options.context, point);
        return;
    }
    reader->held = *point;
    reader->held.values =
        memcpy(reader->held_values, point->values, point->value_count * sizeof *point->values);
}

/* Whether the carriage return that ends a line redraws it. It does not after a dict or JSON, nor in
 * a log whose line ending it is: one where it ends a plain message before any line feed. */
static bool is_redrawn(stream_state *state, const parsed_line *r) {
    const field_map *map = r->map;
    if (map->bar)
        return true;
    if (state->ends == ENDS_UNKNOWN && !map->scored && !field_map_has_counter(map))
        state->ends = ENDS_RETURNS;
    return state->ends != ENDS_RETURNS && r->line.text[r->line.length - 1] != '}';
}

void score_reader_explain(score_reader *reader, score_explanation *explanation) {
    reader->explanation = explanation;
}

static void explain(score_reader *reader, const stream_state *state, const parsed_line *r) {
    const record_result *result = &reader->result;
    explained_line line = {.text = r->line.text,
                           .length = r->line.length,
                           .number = state->line_feeds + 1,
                           .template_hash = r->template_hash,
                           .verdict = result->verdict,
                           .values = result->values,
                           .value_count = result->count};
    shape_scan(&reader->scratch, line.text, line.length);
    line.has_fraction = strchr(buffer_text(&reader->scratch.tmpl), SHAPE_REAL);
    explanation_add(reader->explanation, &line);
}

static void take_record(score_reader *reader, size_t stream, parsed_line *r) {
    stream_state *state = &reader->streams[stream];
    r->line.redrawn = r->line.redrawn && is_redrawn(state, r);
    score_point point;
    if (tracker_take(&reader->tracker, &state->tracking, stream, r, &reader->result, &point) &&
        reader->options.on_point)
        report(reader, r, &point);
    reader->ambiguous_lines += reader->result.verdict == VERDICT_AMBIGUOUS;
    if (reader->explanation)
        explain(reader, state, r);
}

static void take_glued(score_reader *reader, size_t stream, const text_line *line) {
    AUTO(shape_free) shape scanned = {0};
    shape_scan(&scanned, line->text, line->length);
    glued_place place = {0};
    for (text_line record = *line; record.text;) {
        const char *next = glued_next(&scanned, line->text, &place);
        record.length = (size_t)((next ? next : line->text + line->length) - record.text);
        parsed_line r = parser_read(reader->parser, &reader->streams[stream].parsing, &record);
        take_record(reader, stream, &r);
        record.text = next;
    }
}

/* Without a map if the line was taken in parts. */
static parsed_line take_line(score_reader *reader, size_t stream, const text_line *line) {
    parsed_line r = parser_read(reader->parser, &reader->streams[stream].parsing, line);
    if (r.glued) {
        take_glued(reader, stream, line);
        return (parsed_line){0};
    }
    take_record(reader, stream, &r);
    return r;
}

void score_reader_feed(score_reader *reader, size_t stream, const char *bytes, size_t count) {
    while (stream >= reader->stream_count)
        ARRAY_ADD(reader->streams, reader->stream_count)->tracking = tracker_context_new();
    stream_state *state = &reader->streams[stream];
    const char *raw = NULL; /* where the line starts, if that is among these bytes */
    for (text_line line; lines_next(&state->lines, &bytes, &count, &line); raw = bytes) {
        if (!line.redrawn)
            state->ends = ENDS_FEEDS;
        parsed_line r = line.length ? take_line(reader, stream, &line) : (parsed_line){0};
        state->line_feeds += !line.redrawn;
        if (!r.map || !reader->result.loss || reader->explanation || state->tracking.heading)
            continue;
        size_t passed = 0;
        if (raw && line.redrawn && reader->result.redraws)
            passed = skip_redraws(&reader->tracker.set, &r, raw, bytes, count);
        else if (r.cached && !reader->options.on_point)
            passed = fast_path_read(&reader->tracker.set, &r, &reader->scratch, bytes, count);
        lines_pass(&state->lines, &bytes, &count, passed);
    }
}

void score_reader_finish(score_reader *reader) {
    for (size_t i = 0; i < reader->stream_count; i++) {
        stream_state *state = &reader->streams[i];
        text_line line;
        bool drawn_whole = lines_peek(&state->lines, &line);
        if (lines_last(&state->lines, &line) &&
            (drawn_whole || !parser_looks_cut(reader->parser, &state->parsing, &line)))
            take_line(reader, i, &line);
    }
    release_held(reader);
}

void score_reader_restart(score_reader *reader) {
    score_reader_finish(reader);
    close_streams(reader);
    reader->tracker.set.attempt++;
    reader->tracker.progress.bar = (progress_share){0};
    reader->tracker.advanced_at = 0;
    reader->step_pace.count = reader->fraction_pace.count = 0;
}

/* Where training stands, with the bars that are on the screen now. Returns the steps done. */
static double describe_now(score_reader *reader, score_progress *progress) {
    const tracker *t = &reader->tracker;
    progress_state ahead = t->progress;
    for (size_t i = 0; i < reader->stream_count; i++) {
        stream_state *state = &reader->streams[i];
        text_line line;
        if (!lines_peek(&state->lines, &line))
            continue;
        parsed_line r = parser_peek(reader->parser, &state->parsing, &line);
        opt_real loss = tracker_preview(t, &state->tracking, i, &r, &ahead);
        if (loss.known) {
            progress->last_loss = loss;
            progress->in_bar = true;
            progress->format = progress->format ? progress->format : r.map->format;
            break;
        }
    }
    if (reader->join)
        join_advance(reader->join, &ahead);
    progress_describe(&ahead, t->set.loss ? &t->set : shown_set(reader), &reader->options,
                      progress);
    return ahead.steps_done;
}

void score_reader_set_time(score_reader *reader, double seconds) {
    score_progress now = {0};
    double steps = describe_now(reader, &now);
    reader->seconds = seconds;
    /* Until the new attempt reports, the counters are the old one's. */
    const series_set *set = shown_set(reader);
    if (set->loss && set->loss->attempt != set->attempt)
        return;
    if (now.step.known)
        progress_mark(&reader->step_pace, seconds, steps);
    if (now.fraction.known)
        progress_mark(&reader->fraction_pace, seconds, now.fraction.value);
}

static void describe_loss(const series_set *set, score_progress *progress) {
    const series *loss = set->loss;
    if (!series_last(loss))
        return;
    progress->format = loss->format;
    progress->loss_points = loss->total;
    progress->first_loss = known_real(loss->samples[0].value);
    progress->last_loss = known_real(series_last(loss)->value);
    bool may_recover = loss->hides_nan && loss->not_finite < LEAST_HIDDEN_NANS;
    progress->nan_points = loss->attempt == set->attempt && !may_recover ? loss->not_finite : 0;
    const series *curve = loss->total == 1 && set->trace.count ? &set->trace : loss;
    progress->recent_count = series_sketch(curve, progress->recent, SCORE_RECENT);
}

static void describe_best(const score_reader *reader, score_progress *progress) {
    const series_set *set = shown_set(reader);
    const series *metric = settled(reader, metric_choose(set, reader->metric));
    if (!series_last(metric))
        return;
    progress->format = progress->format || !reader->join ? progress->format : metric->format;
    STR_COPY(progress->metric, name_of(set, metric));
    progress->maximise = reader->goal ? reader->goal > 0 : metric->kind == NAME_HIGHER;
    progress->latest = known_real(series_last(metric)->value);
    const score_sample *best = series_best(metric, progress->maximise);
    if (best) {
        progress->best = known_real(best->value);
        progress->best_epoch = score_epoch(best->at);
        progress->best_step = score_step(best->at);
    }
    const series *headline = reader->metric && metric != set->loss ? metric : metric_headline(set);
    if (settled(reader, headline)) {
        STR_COPY(progress->headline, headline->name);
        progress->headline_value = known_real(series_last(headline)->value);
    }
}

score_progress score_reader_progress(score_reader *reader) {
    score_progress progress = {.format = reader->tracker.format,
                               .in_bar = reader->holding,
                               .advanced_at = reader->tracker.advanced_at,
                               .ambiguous_lines = reader->ambiguous_lines};
    describe_loss(shown_set(reader), &progress);
    describe_best(reader, &progress);
    describe_now(reader, &progress);
    progress.steps_per_second = progress_rate(&reader->step_pace);
    if (progress.fraction.known)
        progress.eta = progress_time_left(&reader->fraction_pace, reader->seconds);
    return progress;
}

score_history score_reader_history(const score_reader *reader) {
    const series_set *set = shown_set(reader);
    for (size_t i = 0; i < set->count; i++)
        settled(reader, set->series[i]);
    return collate_history(set, metric_choose(set, reader->metric));
}
