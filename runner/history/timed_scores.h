/* A run's scores once more, each with the time at which it was written. The supervisor's marks
 * give that for the ends of epochs and for validation scores; the rest is interpolated. */
#pragma once

#include "history/feed.h"

typedef struct {
    int64_t attempt;
    double time;
    opt_real epoch;
    opt_int step;
} replay_moment;

typedef void (*replay_visitor)(void *context, const replay_moment *moment,
                               const score_point *point);

typedef struct run_replay run_replay;

run_replay *replay_open(const run *r, replay_visitor visit, void *context, errinfo *err);
void replay_close(run_replay **replay);
/* Reads up to about `budget` new bytes. True if more are waiting. */
bool replay_read(run_replay *replay, const run *r, size_t budget);
score_reader *replay_reader(run_replay *replay);

/* Orders by epoch, then by step, as far as both have them. */
int replay_compare(const replay_moment *a, const replay_moment *b);
