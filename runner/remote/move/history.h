/* A run's past, from one run folder to another: its attempts, notes and marks. What holds only on
 * the host that it leaves stays there: jobs, volumes, GPU tickets and where its checkpoints were.
 */
#pragma once

#include "run/run.h"

/* Appends it as JSON: {events, marks}. */
bool history_read(const run *r, buffer *history, errinfo *err);
/* Writes the first owner's journals into a folder that is no run yet, in place of any that are
 * there: what is fit to be carried of another host's history, and then `more` events. */
bool history_write(const char *run_dir, const buffer *history, const json_t *more, errinfo *err);
