/* What a run's owner does about its batch jobs. These wait for the scheduler, up to its time
 * limits, so they are only for while no trainer runs. Each leaves `jobs` up to date. */
#pragma once

#include "cluster/jobs.h"
#include "supervisor/supervisor.h"

/* Submits one more job, to follow the job `after` (an id, or NULL). */
sched_outcome job_submit(supervisor *sup, job_history *jobs, const char *after);
/* Records what became of a job that is over, and ends the run unless it may go on. `reported` is
 * the scheduler's word on it. False if the run has ended. */
bool job_conclude(supervisor *sup, job_history *jobs, const char *tag, sched_cause reported);
/* Cancels every open job but the one that the supervisor runs in. */
void job_cancel_others(supervisor *sup, job_history *jobs);
/* Records an event about one job and syncs it; ownership passes. */
bool job_record(supervisor *sup, job_history *jobs, json_t *event);
/* For a new owner: the last attempt went with its job. Whatever is left of it, on a node that was
 * only cut off, is killed. */
void job_bury_attempt(supervisor *sup);
