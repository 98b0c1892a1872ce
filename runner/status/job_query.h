/* The part of status/status.h for runs that are in a scheduler's hands. They are gathered first, so
 * that one query serves all. */
#pragma once

#include "cluster/jobs.h"

typedef struct job_sighting job_sighting;

/* {0} is empty. */
typedef struct {
    job_sighting *items;
    size_t count;
} job_lookout;

/* True if the run is a scheduler's. The lookout then owns *r, and `summary`, which must stay where
 * it is, is complete after lookout_finish. */
bool lookout_take(job_lookout *lookout, run *r, run_summary *summary);
/* Asks the schedulers, and leaves the lookout empty. */
void lookout_finish(job_lookout *lookout);
