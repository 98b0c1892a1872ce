/* A run's scores as a whole: its curves, and when each epoch ended and the best score came. */
#pragma once

#include "history/timed_scores.h"
#include "scores/history.h"

/* The first and the last point of one epoch of one attempt; without epochs, of the attempt. */
typedef struct {
    opt_int epoch; /* a fraction counts towards the epoch that it is part of */
    replay_moment first, last;
} epoch_span;

typedef struct {
    opt_real value;
    double time;
} chronicle_extreme;

/* It must not move once it is read. {0} is an empty one. */
typedef struct {
    epoch_span *spans;
    size_t span_count;
    char metric[SCORE_NAME_SIZE];
    chronicle_extreme lowest, highest; /* of that metric */
    run_replay *replay;
} run_chronicle;

#define AUTO_CHRONICLE AUTO(chronicle_free) run_chronicle

/* Reads all of the run's output. On failure the chronicle stays empty. */
bool chronicle_read(run_chronicle *story, const run *r, errinfo *err);
void chronicle_free(run_chronicle *story);
/* Borrows from the chronicle. */
score_history chronicle_history(const run_chronicle *story);
/* When the metric that "best" goes by first had its best value. */
opt_real chronicle_best_time(const run_chronicle *story);
