/* Which files and folders the latest runs wrote, by what was observed of them. */
#pragma once

#include "observe/observe.h"
#include "status/status.h"

/* Reads what was observed of all a run's attempts. */
void outputs_observe(const run *r, observation *seen);

/* {0} has read nothing yet; runs are read when they are first needed. */
typedef struct {
    bool is_listed;
    summary_list runs;
    observation *seen; /* by run */
} recent_outputs;

#define AUTO_RECENT_OUTPUTS AUTO(recent_outputs_free) recent_outputs

/* Whether an active or recent run wrote to that file or made that folder, and it last changed
 * while that run was under way. An output_test whose context is a recent_outputs. */
bool recent_outputs_have(void *outputs, const char *path);
void recent_outputs_free(recent_outputs *outputs);
