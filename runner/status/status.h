/* How runs stand right now. A living supervisor's summary is believed; any other is checked
 * against the events, the keepers' records and the processes. Nothing is written. */
#pragma once

#include "run/summary.h"

/* Replaces *summary, which starts as {0}. A run that cannot be read is no error: it is `unknown`,
 * with the reason. False only if there is no such run. */
bool status_of_run(const char *id, run_summary *summary);

typedef enum { STATUS_ACTIVE, STATUS_RECENT /* and active */, STATUS_ALL } status_scope;

typedef struct {
    run_summary *items; /* newest first */
    size_t count;
    char *trouble; /* if not NULL, the runs could not be listed, and this says why */
} summary_list;

#define AUTO_SUMMARY_LIST AUTO(summary_list_free) summary_list

summary_list status_of_runs(status_scope scope);
/* Fails with the list's trouble. Whoever would report that there are no runs asks this first. */
bool status_is_complete(const summary_list *list, errinfo *err);
summary_list status_of_these(const strvec *ids);
/* One item for each id, in their order; that of a run which does not exist is {0}. Unlike a loop
 * over status_of_run, it asks a scheduler once for them all. */
summary_list status_of_each(const strvec *ids);
/* If the id is a sweep's, appends the ids of its trials, oldest first, and returns true. */
bool status_list_trials(const char *id, strvec *ids);
void summary_list_free(summary_list *list);

/* For showing a run in full: its summary, with `r` brought up to the same moment. An attempt that
 * ended unsupervised gets its exit in r's state, though it is not recorded. */
bool status_in_full(run *r, run_summary *summary, errinfo *err);
