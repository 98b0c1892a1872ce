/* Feeds a run's output to a score reader: each attempt's logs in turn, and its score
 * files. The supervisor and the reports read scores through this alone.
 *
 * The supervisor also keeps the series "marks" (see store/owner.h), which ties the output to the
 * clock: mark {attempt, offset, epoch, step, loss, latest}, whenever the whole epoch or the
 * metric's latest value changes, and every half minute while the step does. */
#pragma once

#include "run/run.h"
#include "scores/sources.h"

typedef struct run_feed run_feed;

/* The pattern, metric, goal and totals come from the run's settings. `on_point` may be NULL. */
run_feed *feed_open(const run *r, void (*on_point)(void *, const score_point *), void *context,
                    errinfo *err);
/* The same with options of the caller's; where one is left zero, the run's own setting holds. */
run_feed *feed_open_with(const run *r, const score_options *given, errinfo *err);
/* Borrows from the settings. */
score_options feed_options(const settings *resolved);
void feed_close(run_feed **feed);
/* Feeds up to about `budget` new bytes. True if more are waiting. */
bool feed_read(run_feed *feed, const run *r, size_t budget);
/* For after the last attempt's end: reads all the rest, an unfinished last line too. */
void feed_finish(run_feed *feed, const run *r);
/* It shows the log and the files as one. */
score_reader *feed_reader(run_feed *feed);
score_sources *feed_sources(run_feed *feed);
/* The attempt being read, and how many bytes of its logs have been fed. */
int64_t feed_attempt(const run_feed *feed);
int64_t feed_offset(const run_feed *feed);
