/* How far training has come, and how fast it goes. */
#pragma once

#include "scores/series/series_set.h"

enum { PROGRESS_MARKS = 32 };

/* A count out of a total. A total of 0 is unknown. */
typedef struct {
    double done, total;
} progress_share;

/* Plain data, so that a copy can try out an unfinished line. */
typedef struct {
    score_position at;
    bool from_zero;       /* an epoch 0 has been seen */
    bool fractional;      /* epochs are counted as 0.25, 0.5 */
    bool epoch_over;      /* the last line summed its epoch up */
    double epochs;        /* totals that counters showed; 0 if none did */
    progress_share steps; /* the last step with the total beside it */
    progress_share batch; /* the same within an epoch */
    progress_share bar;   /* an unlabelled bar that may span the whole training */
    bool bar_restarts;    /* then it does not */
    double set_epochs;    /* totals that a dump of settings showed */
    double set_steps;     /* ... */
    double steps_done;    /* in all, whichever way they are counted */
} progress_state;

/* When a growing amount was first seen at each of its recent values. {0} is none. */
typedef struct {
    struct {
        double seconds, amount;
    } marks[PROGRESS_MARKS];
    size_t count;
} progress_pace;

/* Fills in epoch, step, totals and fraction. Totals among the options outrank the log's. */
void progress_describe(const progress_state *c, const series_set *set, const score_options *options,
                       score_progress *progress);
void progress_mark(progress_pace *pace, double seconds, double amount);
/* The growth per second, once there has been some. */
opt_real progress_rate(const progress_pace *pace);
/* Until the amount reaches 1. Time since the last mark is deducted, but no more than one stride
 * takes, so a trainer that hangs does not seem to be nearing its end. */
opt_real progress_time_left(const progress_pace *pace, double now);
