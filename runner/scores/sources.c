#include "scores/sources.h"

#include "base/memory.h"
#include "scores/reader_parts.h"
#include "scores/series/metric.h"
#include "scores/tensorboard/scalars.h"

#include <string.h>

enum { MOST_QUEUED = 1 << 14 };

typedef struct {
    score_sources *sources;
    size_t number;
    char *table;
    score_reader *reader;
    scalar_reader *events; /* if `table` is NULL */
} source;

/* A value from a file. Its place among the log's epochs is clearer once the file has been read. */
typedef struct {
    size_t source;
    series *member;
    score_sample sample;
    opt_real written;
    bool opens_point;
} queued_value;

struct score_sources {
    score_options options; /* with texts of its own */
    source all[JOIN_MOST_SOURCES];
    size_t count;
    series_join *join; /* NULL until there is a file */
    const series_set *joined;
    const series *metric; /* as of that revision */
    unsigned revision;
    const series *metric_member; /* one source's part in the metric of the last point */
    queued_value *queue;
    size_t queued;
    score_value values[MOST_FIELDS];
};

static series_set *set_of(const source *from) {
    return &score_reader_tracker(from->reader)->set;
}

static series *member_of(const source *from, const score_value *value) {
    const series_set *set = set_of(from);
    for (size_t i = 0; i < set->count; i++)
        if (set->series[i]->name == value->name)
            return set->series[i];
    return set->loss;
}

static void follow_join(score_sources *sources) {
    sources->joined = join_link(sources->join);
    if (sources->revision != sources->joined->revision)
        sources->metric = metric_choose(sources->joined, sources->options.metric);
    sources->revision = sources->joined->revision;
}

/* A bar that leaves nothing in a log but its last drawing must not silence a file. */
static bool is_only_last_word(const series *logged, const series *from_file) {
    return logged->total == 1 && logged->origin != ORIGIN_STEP && from_file->total > 2;
}

/* A file may be a moment ahead with the first validation, but only the log's has a place among the
 * saves. */
static void let_log_lead(joined_series *score) {
    const series *logged = score->members[JOIN_LOG];
    if (logged->reported || !logged->validation || logged->open)
        return;
    for (size_t file = JOIN_LOG + 1; file < JOIN_MOST_SOURCES; file++)
        if (score->members[file] && score->members[file]->total == 1)
            score->members[file]->reported = false;
}

static bool may_report(joined_series *score, size_t number) {
    series *own = score->members[number];
    if (number == JOIN_LOG)
        let_log_lead(score);
    for (size_t other = 0; other < JOIN_MOST_SOURCES; other++) {
        const series *rival = score->members[other];
        if (other == number || !rival || !rival->reported)
            continue;
        if (other == JOIN_LOG ? !own->reported && !is_only_last_word(rival, own)
                              : !own->reported || number == JOIN_LOG || other < number)
            return false;
    }
    own->reported = true;
    return true;
}

static score_point empty_point(score_sources *sources, score_point place) {
    const series *metric = sources->metric;
    return (score_point){.epoch = place.epoch,
                         .step = place.step,
                         .values = sources->values,
                         .metric = !metric                           ? ""
                                   : metric == sources->joined->loss ? "loss"
                                                                     : metric->name,
                         .stream = place.stream,
                         .names_place = place.names_place,
                         .offset = place.offset};
}

static void add_value(score_sources *sources, score_point *point, const series *shown,
                      double value) {
    bool is_loss = shown == sources->joined->loss;
    sources->values[point->value_count++] =
        (score_value){is_loss ? "loss" : shown->name, value, shown->validation};
    if (is_loss)
        point->loss = known_real(value);
    if (shown == sources->metric)
        point->metric_value = known_real(value);
}

static void pass_on(score_sources *sources, score_point *point) {
    const joined_series *metric = (const joined_series *)sources->metric;
    const series *before = sources->metric_member;
    sources->metric_member = NULL;
    for (size_t i = 0; metric && i < sources->count; i++) {
        point->same_metric |= before && metric->members[i] == before;
        if (metric->members[i])
            sources->metric_member = metric->members[i];
    }
    sources->options.on_point(sources->options.context, point);
}

static void pass_on_log_point(score_sources *sources, const score_point *given) {
    follow_join(sources);
    score_point point = empty_point(sources, *given);
    for (size_t i = 0; i < given->value_count; i++) {
        const series *member = member_of(&sources->all[JOIN_LOG], &given->values[i]);
        joined_series *score = member ? join_find(sources->join, JOIN_LOG, member) : NULL;
        if (score && may_report(score, JOIN_LOG))
            add_value(sources, &point, &score->shown, given->values[i].value);
    }
    pass_on(sources, &point);
}

static bool log_has_given(const joined_series *score, const queued_value *value) {
    const series *logged = score->members[JOIN_LOG];
    return logged && logged->reported && is_only_last_word(logged, value->member) &&
           value->sample.index == value->member->total - 1 &&
           series_last(logged)->at.epoch == value->sample.at.epoch;
}

/* A step that counts otherwise than the log's would mislead. */
static void place_point(const score_sources *sources, score_point *point,
                        const joined_series *score, const queued_value *value) {
    epoch_rule rule = join_epoch_rule(sources->join, score, value->source);
    score_position at = align_position(rule, value->sample.at, value->sample.index);
    bool counts_otherwise = series_set_steps(set_of(&sources->all[JOIN_LOG])) == STEPS_RESTART;
    point->epoch = score_epoch(at);
    point->step = counts_otherwise ? (opt_int){0} : score_step(at);
}

static size_t count_metric_values(const score_sources *sources) {
    const joined_series *metric = (const joined_series *)sources->metric;
    size_t counts[JOIN_MOST_SOURCES] = {0};
    size_t most = 0;
    for (const queued_value *each = sources->queue;
         metric && each < sources->queue + sources->queued; each++)
        if (each->member == metric->members[each->source] && ++counts[each->source] > most)
            most = counts[each->source];
    return most;
}

static void pass_on_queue(score_sources *sources) {
    join_refresh(sources->join);
    follow_join(sources);
    const queued_value *end = sources->queue + sources->queued;
    bool held_back = count_metric_values(sources) > 1;
    for (const queued_value *value = sources->queue; value < end;) {
        score_point point =
            empty_point(sources, (score_point){.stream = SCORE_FILE_STREAM + value->source});
        point.written = value->written;
        point.held_back = held_back;
        do {
            joined_series *score = join_find(sources->join, value->source, value->member);
            if (!score || !may_report(score, value->source) || log_has_given(score, value))
                continue;
            if (!point.value_count || &score->shown == sources->metric)
                place_point(sources, &point, score, value);
            add_value(sources, &point, &score->shown, value->sample.value);
        } while (++value < end && !value->opens_point);
        if (point.value_count)
            pass_on(sources, &point);
    }
    sources->queued = 0;
}

static void take_point(void *context, const score_point *point) {
    const source *from = context;
    score_sources *sources = from->sources;
    if (from->number == JOIN_LOG && sources->join) {
        pass_on_log_point(sources, point);
        return;
    }
    if (from->number == JOIN_LOG) {
        sources->options.on_point(sources->options.context, point);
        return;
    }
    if (!sources->queue)
        sources->queue = mem_resize(NULL, MOST_QUEUED, sizeof *sources->queue);
    if (sources->queued + point->value_count > MOST_QUEUED)
        pass_on_queue(sources);
    score_position at = {point->epoch.known ? point->epoch.value : NAN,
                         point->step.known ? point->step.value : -1};
    for (size_t i = 0; i < point->value_count; i++) {
        series *member = member_of(from, &point->values[i]);
        score_sample sample = {at, point->values[i].value, member->total - 1, 0};
        sources->queue[sources->queued++] =
            (queued_value){from->number, member, sample, point->written, i == 0};
    }
}

static source *add_source(score_sources *sources, errinfo *err) {
    source *added = &sources->all[sources->count];
    score_options options = sources->options;
    options.on_point = options.on_point ? take_point : NULL;
    options.context = added;
    *added = (source){sources, sources->count, .reader = score_reader_new(&options, err)};
    sources->count += added->reader != NULL;
    return added->reader ? added : NULL;
}

score_sources *score_sources_new(const score_options *options, errinfo *err) {
    score_sources *sources = mem_alloc(1, sizeof *sources);
    sources->options = *options;
    sources->options.pattern = str_dup(options->pattern);
    sources->options.metric = str_dup(options->metric);
    bool opened = add_source(sources, err);
    sources->options.goal = NULL;
    if (!opened)
        score_sources_free(&sources);
    return sources;
}

void score_sources_free(score_sources **sources) {
    if (!*sources)
        return;
    for (source *each = (*sources)->all; each < (*sources)->all + (*sources)->count; each++) {
        scalars_free(&each->events);
        score_reader_free(&each->reader);
        free(each->table);
    }
    join_free(&(*sources)->join);
    free((char *)(*sources)->options.pattern);
    free((char *)(*sources)->options.metric);
    free((*sources)->queue);
    mem_release(sources);
}

score_reader *score_sources_log(score_sources *sources) {
    return sources->all[JOIN_LOG].reader;
}

/* "val.csv" and "eval_log.jsonl" hold validation scores, but "test_run.csv" names an experiment. */
static word_traits phase_of_table(const char *name) {
    AUTO_FREE char *stem = str_ndup(name, strcspn(name, "."));
    AUTO_FREE char *bare = str_substitute(stem, "log", "");
    word_traits traits = names_traits(bare, strlen(bare));
    return traits & (WORD_TRAIN | WORD_UNKNOWN) ? 0 : traits & WORD_HELD_OUT;
}

static void start_join(score_sources *sources) {
    score_reader *log = score_sources_log(sources);
    series_set *set = set_of(&sources->all[JOIN_LOG]);
    for (size_t i = 0; i < set->count; i++)
        set->series[i]->reported = true;
    sources->join = join_new(score_reader_tracker(log));
    score_reader_show_join(log, sources->join);
}

static source *source_for(score_sources *sources, const char *table) {
    for (size_t i = JOIN_LOG + 1; i < sources->count; i++)
        if (str_equal(sources->all[i].table, table))
            return &sources->all[i];
    /* The last place is kept for event files. */
    source *added =
        sources->count + (table != NULL) < JOIN_MOST_SOURCES ? add_source(sources, NULL) : NULL;
    if (!added)
        return NULL;
    if (!sources->join)
        start_join(sources);
    tracker *own = score_reader_tracker(added->reader);
    added->table = str_dup(table);
    own->set.is_table = table != NULL;
    if (!table)
        added->events = scalars_new(own, sources->options.on_point ? take_point : NULL, added);
    join_add(sources->join, own, table ? phase_of_table(table) : 0);
    return added;
}

void score_sources_feed(score_sources *sources, const score_file *file, const char *bytes,
                        size_t count) {
    source *to = source_for(sources, file->table);
    if (!to)
        return;
    if (to->events && set_of(to)->attempt != file->attempt)
        scalars_flush(to->events);
    set_of(to)->attempt = file->attempt;
    if (to->events)
        scalars_feed(to->events, file->stream, file->part, bytes, count);
    else
        score_reader_feed(to->reader, file->stream, bytes, count);
}

void score_sources_flush(score_sources *sources, bool for_good) {
    for (size_t i = JOIN_LOG + 1; i < sources->count; i++) {
        if (sources->all[i].events)
            scalars_flush(sources->all[i].events);
        else if (for_good)
            score_reader_finish(sources->all[i].reader);
    }
    if (sources->queued)
        pass_on_queue(sources);
}

double score_sources_exact(score_sources *sources, opt_real epoch, opt_int step, double value) {
    if (!sources->join)
        return value;
    join_refresh(sources->join);
    follow_join(sources);
    join_settle(sources->join, sources->metric);
    const joined_series *score = (const joined_series *)sources->metric;
    const series *logged = score ? score->members[JOIN_LOG] : NULL;
    score_position at = {epoch.known ? epoch.value : NAN, step.known ? step.value : -1};
    return logged ? align_exact(&score->shown, logged, at, value) : value;
}

int64_t score_sources_damaged(const score_sources *sources) {
    for (size_t i = JOIN_LOG + 1; i < sources->count; i++)
        if (sources->all[i].events)
            return scalars_damaged(sources->all[i].events);
    return 0;
}
