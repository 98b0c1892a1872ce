/* A run's scores once more, each with the time at which it was written. The supervisor's marks
 * give that for the ends of epochs and for validation scores; the rest is interpolated. */
#pragma once

#include "history/feed.h"

typedef struct {
    int64_t attempt;
    double time;
    opt_real epoch;
    opt_int step;
} score_moment;

typedef void (*timed_score_visitor)(void *context, const score_moment *moment,
                                    const score_point *point);

typedef struct timed_scores timed_scores;

timed_scores *timed_scores_open(const run *r, timed_score_visitor visit, void *context,
                                errinfo *err);
void timed_scores_close(timed_scores **timed);
/* Reads up to about `budget` new bytes. True if more are waiting. */
bool timed_scores_read(timed_scores *timed, const run *r, size_t budget);
score_reader *timed_scores_reader(timed_scores *timed);

/* Orders by epoch, then by step, as far as both have them. */
int score_moment_compare(const score_moment *a, const score_moment *b);
