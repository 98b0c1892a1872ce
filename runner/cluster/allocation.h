/* Places a run on the nodes and GPUs of the job that it is in. */
#pragma once

#include "config/settings.h"
#include "launch/placement.h"
#include "sched/sched.h"

/* False if the host's own queue should place it: outside a job, where the scheduler named no GPUs,
 * and on one node of a job that other runs may share. */
bool allocation_decides(const sched_allocation *here, const settings *s, bool job_is_the_runs);
/* Whether the job has named no GPUs for a run that needs some, so that each node's own queue must:
 * this one's for the caller, the others' as keeper/node_gpus.h says. */
bool allocation_leaves_gpus_open(const sched_allocation *here, const settings *s);
/* Completes a placement, which is empty or has this node as its queue granted it. */
bool allocation_place(const sched_allocation *here, const settings *s, placement *where,
                      errinfo *err);
/* What a run would get from a job of its own, or from the job that this process is in. */
bool allocation_preview(const settings *s, placement *where, errinfo *err);
