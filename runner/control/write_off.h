/* What lets a user act on a run whose processes cannot be seen from here: on another host, or in
 * another container. A run in batch jobs is left to its scheduler's word. */
#pragma once

#include "run/run.h"

/* If the heartbeat of the run, or of a sweep and its trials, stands still, calls its supervisor and
 * keepers and watches its files for a few seconds. Unless anything stirs they are written off: the
 * run is then `lost`, and should they ever wake, they kill their trainer and end. With `insist` it
 * does not wait for the heartbeat to be old, and fails if the run lives. */
bool run_write_off_if_silent(const char *id, bool insist, errinfo *err);
/* Ends a supervisor on this host that waits in one call for as long as the run's file server is
 * seen to hang, so that another can be started. Its trainer goes on. Returns whether it did. */
bool run_write_off_if_stuck(run *r);
