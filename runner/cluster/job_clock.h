/* When the job that this process runs in will reach its walltime. The scheduler is asked in the
 * background: at the start, now and then, and shortly before the margin, since a limit can be
 * changed and a job can be suspended. A job that can be preempted also asks, every ten seconds,
 * whether its grace time has begun. */
#pragma once

#include "config/settings.h"
#include "os/worker.h"
#include "sched/sched.h"

typedef struct {
    opt_real walltime;
    opt_real deadline; /* clock_steady */
    double next_query;
    worker query;
    bool answered;  /* the scheduler can be reached from this node */
    bool preempted; /* the job's grace time is running */
    double next_check;
    worker preemption_query;
} job_clock;

/* Starts from what the environment, or else `requested`, says. */
job_clock job_clock_start(const sched_allocation *here, opt_real requested);
/* Never blocks. The seconds that are left, once they are no more than cluster.margin. */
opt_real job_clock_tick(job_clock *timer, const sched_allocation *here, const settings *s);
bool job_clock_has_run_out(const job_clock *timer);
void job_clock_stop(job_clock *timer);
