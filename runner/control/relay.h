/* A sleeper on the login node, for runs that can resume or notify. When a job has gone and left no
 * successor, the relay starts a supervisor there, which submits one or records the ending. It keeps
 * doing so while the scheduler is down, and cancels the jobs that an ended run has left. It never
 * owns the run, and the run survives its death. */
#pragma once

#include "os/proc.h"

/* Seconds: the longest that it takes to look at the run again. */
enum { RELAY_LONGEST_NAP = 10 };

bool relay_start(const char *run_dir, proc_ref *process, errinfo *err);
/* Returns when the run has ended, is removed or has another relay. */
bool relay_run(const char *run_dir, errinfo *err);
