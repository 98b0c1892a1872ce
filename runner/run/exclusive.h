/* One live run at a time may use a checkpoint.dir or a trainer.configFile. */
#pragma once

#include "run/run.h"

/* Fails, with ERROR_USAGE, if another of this user's live runs has the same. Runs that are only
 * queued count if they were created before `created`. */
bool exclusive_check(const char *id, double created, const settings *resolved, errinfo *err);
/* The file time at which another run began to use the checkpoint.dir of a latest attempt that had
 * ended unrecorded. What was written there since is not that attempt's. */
opt_real exclusive_displaced_at(const run *r);
