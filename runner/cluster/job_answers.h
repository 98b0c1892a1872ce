/* Asks the schedulers about many runs' jobs at once. Commands that follow a run look at it many
 * times a second, so answers are remembered within a process: for a second at first, and for up to
 * half a minute once it has been following for a while. */
#pragma once

#include "cluster/jobs.h"

typedef struct {
    const run_job *about;
    bool in_flight; /* as jobs_is_in_flight said just before */
    sched_job answer;
} job_question;

void job_answers_get(job_question *questions, size_t count);
