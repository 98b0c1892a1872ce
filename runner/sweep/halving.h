/* Asynchronous successive halving (Li et al. 2020), in the form that stops trials instead of
 * pausing them, so that it needs no checkpoints. The rungs are at epochs 1, N, N * N and so on, or
 * for a training of at most one epoch at such steps or reports. A trial that reaches one goes on if
 * it is among the best 1 in N of those that have been there. */
#pragma once

#include "scores/history.h"

typedef struct {
    int64_t rung;
    char metric[SCORE_NAME_SIZE];
    double value;
} rung_score;

/* The trial's score at the first rung above `passed`, or at a later one if it reported nothing
 * between the two. False while it has not got there, and at its last epoch, where nothing is left
 * to save. A total of 0 epochs stands for some part of one. */
bool halving_reach(const score_history *history, const score_progress *progress, int64_t factor,
                   int64_t passed, rung_score *score);
/* `earlier` holds other trials' scores, at any rungs. */
bool halving_lets_pass(const rung_score *score, bool maximise, int64_t factor,
                       const rung_score *earlier, size_t count);
