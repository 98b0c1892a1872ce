/* One live run at a time may use a checkpoint.dir or a trainer.configFile. */
#pragma once

#include "run/run.h"

/* Fails, with ERROR_USAGE, if another of this user's live runs has the same. Runs that are only
 * queued count if they were created before `created`. */
bool exclusive_check(const char *id, double created, const settings *resolved, errinfo *err);
/* The same for a run that is about to start. Lost runs with that checkpoint.dir are displaced. */
bool exclusive_take(const char *id, double created, const settings *resolved, errinfo *err);
