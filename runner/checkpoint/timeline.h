/* What one attempt's trainer has reported, in order, and where a save stands among that. Its memory
 * is bounded: of older reports it keeps those that validate and those that end an epoch. */
#pragma once

#include "base/number.h"

#include <stddef.h>

typedef struct {
    opt_real epoch;
    opt_int step;
    opt_real loss;
    opt_real score; /* of the metric that "best" goes by */
} checkpoint_scores;

typedef struct {
    /* The log is read now and then, so all that is known is that it was written between these. */
    double earliest, latest;
    size_t stream;    /* a rank's log, or a file of scores */
    opt_int offset;   /* where its line ends in that stream */
    bool unfinished;  /* a progress bar that is still being drawn */
    bool names_place; /* its line gives the epoch or step itself */
    /* timeline_add carries the epoch, step and loss over from before, but never the score. */
    checkpoint_scores scores;

    /* Set by timeline_add. */
    bool trains;     /* the loss is its own */
    bool before_gap; /* reports after it have been dropped */
    int64_t fold;    /* how often the epochs had begun again */
} timeline_report;

enum { TIMELINE_LENGTH = 4096 };
/* A file's time is that of the kernel's last tick, up to this long ago. */
#define FILE_TIME_LAG 0.01

/* {0} is empty. */
typedef struct {
    timeline_report *reports;
    size_t count;
    int64_t added;         /* how many there have been */
    timeline_report first; /* the first with a loss, if `first.trains` */
    opt_int first_epoch;
    bool steps_restart; /* in each epoch */
    /* What the last report with a loss, and the last with only a score, said themselves. */
    checkpoint_scores trained, validated;
    /* How many validation scores there have been, and how many of the last came in a row at one
     * place; and whether training has gone on from such a pile. */
    int64_t validations, piled;
    bool piles_recur;
    opt_int unscored; /* how many reports came before the first score of the present metric */
    bool truncated;   /* the oldest have been dropped */

    /* These outlast an attempt. */
    bool validates;       /* the metric is a validation score; for the caller to set */
    bool validates_late;  /* a score has been about an epoch or step that training had left */
    opt_int lowest_epoch; /* 0 or 1, as a rule */
} timeline;

void timeline_add(timeline *line, timeline_report report);
/* For the next attempt. */
void timeline_restart(timeline *line);
void timeline_free(timeline *line);
/* For when "best" starts to go by another metric. */
void timeline_forget_scores(timeline *line);
/* NULL if there is none. */
const timeline_report *timeline_last(const timeline *line);
/* The whole epoch that a report lies in. */
opt_int timeline_epoch_of(const checkpoint_scores *scores);

/* Whether it is short of the other by the epoch, or else the step, that both give. */
bool timeline_is_behind(const checkpoint_scores *one, const checkpoint_scores *other);

/* When a save began. */
typedef struct {
    opt_real time; /* unknown if the reports' times are not those of their writing */
    size_t stream;
    opt_int offset; /* that log's length */
} timeline_moment;

/* How many of the reports came before it. Unknown if that cannot be told. */
opt_int timeline_place(const timeline *line, const timeline_moment *moment);
