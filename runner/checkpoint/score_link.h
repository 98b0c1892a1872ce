/* Which of a trainer's reports is about a checkpoint. Pure functions.
 *
 * The step or epoch in the checkpoint's name or contents is matched with the log. Where the log
 * stood when each save of the series began shows how the two are counted: from 0 or from 1, in the
 * same unit or not, or by the slots of a ring. Without such a number, that place alone decides. */
#pragma once

#include "checkpoint/timeline.h"

typedef struct {
    timeline_moment began;
    opt_int epoch, step; /* from its name, or else from its contents */
    opt_int number;      /* in its name, and not said to be either */
    opt_int
        folder; /* the number in a folder's name, under which it may be added again as it grows */
    int64_t ordinal;  /* from save_series_add */
    bool is_numbered; /* its name is not written again */
} save_facts;

/* A save with what the log had last said before it. */
typedef struct {
    save_facts facts;
    opt_int log_epoch, log_step;
    int64_t place; /* tells apart the reports that saves follow; 0 before the first */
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
    save_sample first;
    save_sample recent[SERIES_SAMPLES]; /* a ring */
} save_series;

/* Call it in their order, once the log has been read as far as the save. Sets its ordinal. */
void save_series_add(save_series *series, const timeline *line, save_facts *save);

typedef enum {
    LINK_OPEN,   /* later reports or saves may change it */
    LINK_TOLD,   /* these are its scores; it has none that are missing */
    LINK_UNTOLD, /* the log may hold its score, but which that is cannot be told */
} link_state;

typedef struct {
    link_state state;
    checkpoint_scores scores;
} score_link;

/* Never LINK_OPEN once the attempt is `over`. */
score_link score_link_find(const timeline *line, const save_series *series, const save_facts *save,
                           bool over);
