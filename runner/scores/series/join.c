#include "scores/series/join.h"

#include "base/memory.h"

#include <string.h>

typedef struct {
    series_set *set;
    const progress_state *progress;
    word_traits phase;
} join_source;

struct series_join {
    join_source sources[JOIN_MOST_SOURCES];
    size_t source_count;
    series_set set; /* its series are the `shown` of joined_series */
    size_t allocated;
    unsigned linked_revision;
    int64_t refreshed_serial;
};

static joined_series *score_at(const series_join *join, size_t index) {
    return (joined_series *)join->set.series[index];
}

series_join *join_new(tracker *log) {
    series_join *join = mem_alloc(1, sizeof *join);
    join_add(join, log, 0);
    return join;
}

void join_free(series_join **join) {
    for (size_t i = 0; *join && i < (*join)->allocated; i++) {
        free(score_at(*join, i)->merged.samples);
        free(score_at(*join, i));
    }
    mem_release(join);
}

void join_add(series_join *join, tracker *file, word_traits phase) {
    join->sources[join->source_count++] = (join_source){&file->set, &file->progress, phase};
}

/* The series as its source's phase makes it. */
static series in_phase(const join_source *source, const series *s) {
    series seen = *s;
    if (source->phase && !s->phase && s->kind != NAME_OTHER) {
        names_spell(seen.name, s->name, strlen(s->name), source->phase);
        seen.phase = source->phase;
        seen.validation = true;
        seen.origin = ORIGIN_NONE;
    }
    return seen;
}

static bool is_same_score(const series *a, const series *b) {
    return a->validation == b->validation &&
           (a->phase & WORD_HELD_OUT) == (b->phase & WORD_HELD_OUT) &&
           (a->kind == b->kind || (a->kind >= NAME_SOME_LOSS && b->kind >= NAME_SOME_LOSS)) &&
           names_likeness(a->name, b->name);
}

static joined_series *score_for(series_join *join, size_t source, const series *s, bool is_loss) {
    series_set *set = &join->set;
    if (is_loss && set->loss && set->loss->kind >= NAME_SOME_LOSS && s->kind >= NAME_SOME_LOSS)
        return (joined_series *)set->loss;
    for (size_t i = 0; i < set->count; i++)
        if (!score_at(join, i)->members[source] && is_same_score(set->series[i], s))
            return score_at(join, i);
    if (set->count == MOST_SERIES)
        return NULL;
    if (set->count == join->allocated)
        set->series[join->allocated++] = mem_alloc(1, sizeof(joined_series));
    joined_series *added = score_at(join, set->count++);
    *added = (joined_series){.shown = *s, .merged = added->merged};
    return added;
}

static void link_series(series_join *join, size_t source, series *member) {
    series seen = in_phase(&join->sources[source], member);
    bool is_loss = member == join->sources[source].set->loss && seen.origin;
    joined_series *score = score_for(join, source, &seen, is_loss);
    join->set.names_dropped |= !score;
    /* A file's value for each batch is no match for the log's for the whole pass. */
    if (!score || (member->per_batch && score->members[JOIN_LOG]))
        return;
    score->members[source] = member;
    const series *loss = join->set.loss;
    if (is_loss && (!loss || (loss->kind < NAME_SOME_LOSS && seen.kind >= NAME_SOME_LOSS)))
        join->set.loss = &score->shown;
}

/* Scores come before other numbers, so that those cannot crowd them out. */
static void link_all(series_join *join) {
    join->set.count = 0;
    join->set.loss = NULL;
    join->set.revision++;
    for (size_t source = 0; source < join->source_count; source++)
        if (join->sources[source].set->loss)
            link_series(join, source, join->sources[source].set->loss);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t source = 0; source < join->source_count; source++) {
            const series_set *set = join->sources[source].set;
            join->set.names_dropped |= set->names_dropped;
            for (size_t i = 0; i < set->count; i++)
                if (set->series[i] != set->loss && (set->series[i]->kind < NAME_HIGHER) == pass)
                    link_series(join, source, set->series[i]);
        }
    }
}

/* The score file that has the most of it; JOIN_LOG if none has any. */
static size_t fullest_file(const series_join *join, const joined_series *score) {
    size_t fullest = JOIN_LOG;
    for (size_t source = JOIN_LOG + 1; source < join->source_count; source++)
        if (series_last(score->members[source]) &&
            (!fullest || score->members[source]->total > score->members[fullest]->total))
            fullest = source;
    return fullest;
}

/* The log is never behind a buffered file, so it says whether the loss is finite now. */
static void describe(const series_join *join, joined_series *score) {
    size_t file = fullest_file(join, score);
    size_t source = series_last(score->members[JOIN_LOG]) ? JOIN_LOG : file;
    score->is_settled = !file;
    if (!score->members[source])
        score->shown.count = 0;
    else
        score->shown = in_phase(&join->sources[source], score->members[source]);
    if (score->shown.attempt != join->set.attempt)
        score->shown.not_finite = 0;
    if (!file)
        return;
    score->shown.doubtful = false;
    score->shown.per_batch = score->members[file]->per_batch;
    if (score->members[file]->total > score->shown.total)
        score->shown.total = score->members[file]->total;
}

static unsigned revision_of(const series_join *join) {
    unsigned revision = 0;
    for (size_t source = 0; source < join->source_count; source++)
        revision +=
            join->sources[source].set->revision + (unsigned)join->sources[source].set->count;
    return revision;
}

const series_set *join_link(series_join *join) {
    return revision_of(join) == join->linked_revision ? &join->set : join_refresh(join);
}

const series_set *join_refresh(series_join *join) {
    unsigned revision = revision_of(join);
    int64_t serial = 0;
    for (size_t source = 0; source < join->source_count; source++)
        serial += join->sources[source].set->serial + join->sources[source].set->attempt;
    const series_set *log = join->sources[JOIN_LOG].set;
    join->set.timers = log->timers;
    join->set.timer_count = log->timer_count;
    join->set.attempt = log->attempt;
    join->set.trace = log->trace;
    if (revision != join->linked_revision)
        link_all(join);
    else if (serial == join->refreshed_serial)
        return &join->set;
    join->linked_revision = revision;
    join->refreshed_serial = serial;
    for (size_t i = 0; i < join->set.count; i++)
        describe(join, score_at(join, i));
    join->set.stage_start = log->loss ? log->stage_start : 0;
    return &join->set;
}

epoch_rule join_epoch_rule(const series_join *join, const joined_series *score, size_t source) {
    const series_set *log = join->sources[JOIN_LOG].set;
    const series *guide = log->loss ? log->loss : score->members[JOIN_LOG];
    const series *own_loss = join->sources[source].set->loss;
    const series *member = score->members[source];
    /* A file numbers all its epochs alike, and its loss is there from the first. */
    bool has_epochs = series_last(member) && !isnan(series_last(member)->at.epoch) &&
                      series_last(own_loss) && !isnan(series_last(own_loss)->at.epoch);
    return log->stage_start ? (epoch_rule){0} : align_epochs(has_epochs ? own_loss : member, guide);
}

static void settle(series_join *join, const series *shown) {
    joined_series *score = (joined_series *)shown;
    if (!score || score->is_settled)
        return;
    size_t file = fullest_file(join, score);
    const series *logged = series_last(score->members[JOIN_LOG]) ? score->members[JOIN_LOG] : NULL;
    series *merged = &score->merged;
    align_merge(merged, score->members[file], logged, join_epoch_rule(join, score, file),
                join->set.stage_start     ? NULL
                : shown == join->set.loss ? logged
                                          : join->set.loss);
    score->is_settled = true;
    if (shown == join->set.loss && !logged)
        join->set.stage_start = join->sources[file].set->stage_start;
    /* A step of the whole training means nothing on a scale of batches within the epoch. */
    bool loses_steps =
        series_set_steps(&join->set) == STEPS_RESTART && !logged && shown != join->set.loss;
    for (size_t i = 0; loses_steps && i < merged->count; i++)
        if (!isnan(merged->samples[i].at.epoch))
            merged->samples[i].at.step = -1;
    score->shown.samples = merged->samples;
    score->shown.count = merged->count;
    score->shown.total = merged->total;
    score->shown.steps = merged->steps;
    score->shown.highest_step = merged->highest_step;
    score->shown.format = merged->format;
    score->shown.from_file = true;
    score->shown.logged = logged;
}

void join_settle(series_join *join, const series *shown) {
    settle(join, join->set.loss);
    settle(join, shown);
}

void join_advance(const series_join *join, progress_state *now) {
    bool log_scores = series_last(join->sources[JOIN_LOG].set->loss) != NULL;
    for (size_t source = JOIN_LOG + 1; source < join->source_count; source++) {
        const progress_state *file = join->sources[source].progress;
        /* One of the two may count epochs from 0, and steps may be those of a bar. */
        bool leads = isnan(now->at.epoch) ? !isnan(file->at.epoch) && !log_scores
                                          : file->at.epoch > now->at.epoch + 1;
        if (leads) {
            now->at.epoch = file->at.epoch;
            now->from_zero = file->from_zero;
            now->fractional = file->fractional;
            now->epoch_over = file->epoch_over;
            now->batch = (progress_share){0};
        }
        if (file->at.step >= 0 &&
            (now->at.step < 0 || (!log_scores && file->at.step > now->at.step))) {
            now->at.step = file->at.step;
            now->steps_done = file->steps_done;
        }
    }
}

joined_series *join_find(const series_join *join, size_t source, const series *member) {
    for (size_t i = 0; i < join->set.count; i++)
        if (score_at(join, i)->members[source] == member)
            return score_at(join, i);
    return NULL;
}
