/* What commands need of a run that lives in batch jobs. */
#pragma once

#include "run/run.h"
#include "sched/sched.h"

/* Seconds: more than a submission with its two queries takes. */
#define SUBMITTER_PATIENCE (2.0 * SCHED_SUBMIT_TIMEOUT)

/* Waits until the supervisor on the login node has handed the run to the scheduler. False with the
 * scheduler's refusal. Returns at once for any other run. */
bool cluster_await_submission(run *r, errinfo *err);
/* If the run's owner was in a job that the scheduler says is over, writes it off, so that another
 * may succeed it. With `stopping`, a job that can no longer hear requests is cancelled. */
void cluster_check_owner(run *r, bool stopping);
/* For a login node, as compute nodes may not be allowed to: cancels the jobs that wait behind the
 * current one, or that were still waiting when the run ended. */
void cluster_cancel_successors(const run *r);
/* Whether its supervisor has written lately enough to be taken for alive without asking. */
bool cluster_has_heartbeat(const run *r);
/* What Slurm has accounted to the run's jobs; unknown for any other run. */
opt_real cluster_energy(const run *r);
