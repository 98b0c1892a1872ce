/* The runs of several hosts as one list. */
#pragma once

#include "remote/pool.h"
#include "status/status.h"

/* On each host: a run's entry in the "runs" of an answer, to which a command adds what it needs. */
json_t *run_entry_of(const run_summary *s);

typedef struct {
    run_summary summary; /* its id, sweep and leader are ALIAS:ID */
    const json_t *entry; /* borrowed from the pool */
    const char *alias;
    size_t host; /* its position in the pool */
} listed_run;

/* Newest first. */
typedef struct {
    listed_run *items;
    size_t count;
} run_list;

#define AUTO_RUN_LIST AUTO(run_list_free) run_list

/* Hosts that share a home all know the same runs. Each is listed once, under the host that it runs
 * on if that was asked. An answer names its host in "host". */
run_list run_list_of(const host_pool *pool);
void run_list_free(run_list *list);
/* Moves the summaries out. */
summary_list run_list_take_summaries(run_list *list);

/* As summary_to_json on its host, with "remote". */
json_t *listed_run_json(const listed_run *r);
/* ALIAS:NAME, or NAME on this machine. */
NEVER_NULL char *run_list_qualify(const char *alias, const char *name);
