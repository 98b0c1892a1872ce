/* How an attempt ended, from its keepers' reports and the end of its log. */
#pragma once

#include "failure/ending.h"
#include "run/node.h"
#include "run/run.h"

/* What only a supervisor knows of the attempt. {0} is nothing. */
typedef struct {
    const score_progress *progress;
    double scored_after; /* Unix time; its latest score was written no earlier */
    buffer *warning;     /* outcome_event appends what is amiss with a success */
} outcome_context;

/* The `exited` event for the run's last attempt, none of whose processes is left. `known` may be
 * NULL. */
json_t *outcome_event(const run *r, const attempt_report *report, const outcome_context *known);
/* For a rank of the last attempt that has exited with 0. */
log_ending outcome_of_rank(const run *r, const attempt_report *report, rank_position at,
                           outcome_context context);
/* The error after which the last attempt hangs, if its logs show one. */
diagnosis outcome_of_hang(const run *r, outcome_context context);
/* Appends up to `limit` bytes from the end of a log, starting at a line. */
void outcome_read_tail(const char *path, size_t limit, buffer *tail);
