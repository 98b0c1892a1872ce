/* A run's scores as a whole: its curves, and when each epoch ended and the best score came. */
#pragma once

#include "history/timed_scores.h"
#include "scores/history.h"

/* The first and the last point of one epoch of one attempt; without epochs, of the attempt. */
typedef struct {
    opt_int epoch; /* a fraction counts towards the epoch that it is part of */
    score_moment first, last;
} epoch_span;

typedef struct {
    opt_real value;
    double time;
} run_scores_extreme;

/* It must not move once it is read. {0} is an empty one. */
typedef struct {
    epoch_span *spans;
    size_t span_count;
    bool spans_by_file; /* the log has too few epochs to give them */
    char metric[SCORE_NAME_SIZE];
    run_scores_extreme lowest, highest; /* of that metric */
    timed_scores *timed;
} run_scores;

#define AUTO_RUN_SCORES AUTO(run_scores_free) run_scores

/* Reads all of the run's output. On failure the result stays empty. */
bool run_scores_read(run_scores *scores, const run *r, errinfo *err);
void run_scores_free(run_scores *scores);
/* Borrows from `scores`. */
score_history run_scores_history(const run_scores *scores);
/* When the metric that "best" goes by first had its best value. */
opt_real run_scores_best_time(const run_scores *scores);
