/* How runs stand right now. A living supervisor's summary is believed; any other is checked
 * against the events, the keepers' records and the processes. Nothing is written. */
#pragma once

#include "run/summary.h"

/* Replaces *summary, which starts as {0}. A run that cannot be read is no error: it is `unknown`,
 * with the reason. False only if there is no such run. */
bool look_at_run(const char *id, run_summary *summary);

typedef enum { LOOK_ACTIVE, LOOK_RECENT /* and active */, LOOK_ALL } look_scope;

typedef struct {
    run_summary *items; /* newest first */
    size_t count;
} summary_list;

#define AUTO_SUMMARY_LIST AUTO(summary_list_free) summary_list

summary_list look_at_runs(look_scope scope);
summary_list look_at_these(const strvec *ids);
/* One item for each id, in their order; that of a run which does not exist is {0}. Unlike a loop
 * over look_at_run, it asks a scheduler once for them all. */
summary_list look_at_each(const strvec *ids);
/* If the id is a sweep's, appends the ids of its trials, oldest first, and returns true. */
bool look_for_trials(const char *id, strvec *ids);
void summary_list_free(summary_list *list);

/* For showing a run in full: its summary, with `r` brought up to the same moment. An attempt that
 * ended unsupervised gets its exit in r's state, though it is not recorded. */
bool look_into_run(run *r, run_summary *summary, errinfo *err);
