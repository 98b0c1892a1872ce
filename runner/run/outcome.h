/* How an attempt ended, from its keepers' reports and the end of its log. */
#pragma once

#include "run/node.h"
#include "run/run.h"

/* The `exited` event for the run's last attempt, none of whose processes is left. `unfinished` if
 * its log shows that there was more to train. */
json_t *outcome_event(const run *r, const attempt_report *report, bool unfinished);
/* Appends up to `limit` bytes from the end of a log, starting at a line. */
void outcome_read_tail(const char *path, size_t limit, buffer *tail);
