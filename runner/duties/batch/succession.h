/* The last task of a job whose run goes on: to see that there is a next job, or that the relay on
 * the login node knows that there is none, or else to tell the user. */
#pragma once

#include "duties/batch/actions.h"

/* {0} has not begun. The times are clock_steady. */
typedef struct {
    double began, refused_at;
    bool warned;
} succession;

typedef struct {
    const char *job_id;
    bool reaches_scheduler; /* it has answered this node before, so silence is an outage */
    bool is_hurried;        /* the job may be killed at any moment */
} succession_chances;

/* Call it on every turn until it returns true. */
bool succession_tick(succession *next, supervisor *sup, job_history *jobs,
                     const succession_chances *chances);
