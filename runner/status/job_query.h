/* The part of status/status.h for runs that are in a scheduler's hands. They are gathered first, so
 * that one query serves all. */
#pragma once

#include "cluster/jobs.h"

typedef struct job_sighting job_sighting;

/* {0} is empty. */
typedef struct {
    job_sighting *items;
    size_t count;
} job_query;

/* True if the run is a scheduler's. The query then owns *r, and `summary`, which must stay where
 * it is, is complete after job_query_finish. */
bool job_query_add(job_query *query, run *r, run_summary *summary);
/* Asks the schedulers, and leaves the query empty. */
void job_query_finish(job_query *query);
