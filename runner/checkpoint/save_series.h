/* Where the log stood at each save of one series, and whether that can be believed. Pure functions.
 */
#pragma once

#include "checkpoint/timeline.h"

/* Seconds. A report and a save that are closer together may have come in either order. */
#define APART 0.25

typedef struct {
    timeline_moment began;
    opt_int epoch, step; /* from its name, or else from its contents */
    opt_int number;      /* in its name, and not said to be either */
    opt_int
        folder; /* the number in a folder's name, under which it may be added again as it grows */
    int64_t ordinal;  /* from save_series_add */
    bool is_numbered; /* its name is not written again */
    bool is_rewrite;  /* it has been written before */
    bool is_piped;    /* its writer's output goes through a pipe on its way to the log */
    double ended;     /* its file's time */
} save_facts;

/* A save with what the log had last said before it. */
typedef struct {
    save_facts facts;
    opt_int log_epoch, log_step;
    bool is_queued; /* it began as the one before ended, which training had outrun */
    int64_t place;  /* tells apart the reports that saves follow; 0 before the first */
    int64_t owed;   /* how many saves a piped log has fallen behind by, at one score for each */
} save_sample;

enum { SERIES_SAMPLES = 16 };
/* A validation that has not come after this many further saves, while training has gone on and none
 * was ever late, is not about to. */
enum { SAVES_AWAITED = 3 };

/* One attempt's saves of one series. {0} has had none. */
typedef struct {
    int64_t count;
    int64_t unreported;   /* how many came before any report */
    bool repeats;         /* two have had no report between them */
    bool in_turn;         /* its numbers have gone back while the log went on */
    bool precedes_scores; /* the first came before any score */
    bool is_piped;
    /* Scores since training began: before the first save, and from that to the second. */
    int64_t lead, gap;
    int64_t second_place;
    save_sample first;
    save_sample recent[SERIES_SAMPLES]; /* a ring */
} save_series;

/* Call it in their order, once the log has been read as far as the save. Sets its ordinal. True if
 * it puts in doubt what was said of the earlier ones. */
bool save_series_add(save_series *series, const timeline *line, save_facts *save);

/* NULL if it is not among the recent ones. */
const save_sample *save_series_sample(const save_series *series, int64_t ordinal);

/* Whether a save that has only its place to go by may belong to another score than `scored`, as it
 * was written late or the log was. `scored` may be NULL. `place` reports came before it. */
bool save_series_doubts(const save_series *series, const timeline *line, const save_facts *save,
                        size_t place, const timeline_report *scored);
