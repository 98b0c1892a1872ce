/* The commands that report on several hosts at once. Each host answers with values, and this
 * machine draws them as one. */
#pragma once

#include "cli/command.h"
#include "remote/run_list.h"

bool pool_can_report(const cli_args *args);
/* Returns the exit status. */
int pool_report(const cli_args *args);
/* The hosts that --host and the ALIAS:ID words name; with `all`, this machine first. */
bool pool_of_command(const cli_args *args, const settings *s, host_pool *pool, errinfo *err);

/* On each host: answers the question "report", which is {argv}. */
bool pool_answer(cli_table commands, const json_t *fields, json_t *answer, errinfo *err);

/* One such command. */
typedef struct {
    const char *name;
    const char *const *unfit; /* options that make sense for one host only; ends with NULL */
    double patience;          /* seconds */
    /* On each host, with the runs that it has among those named. Appends to "runs". */
    bool (*gather)(const cli_args *args, json_t *answer, errinfo *err);
    /* Here. Appends the text, or with --json adds to the object. */
    bool (*show)(const cli_args *args, const host_pool *pool, buffer *text, json_t *object,
                 errinfo *err);
    /* Here, before any host is asked; may be NULL. */
    bool (*check)(const cli_args *args, errinfo *err);
    /* Whether the hosts are to be asked again in a while; may be NULL. */
    bool (*goes_on)(const cli_args *args, const host_pool *pool);
} pool_command;

extern const pool_command pool_status, pool_gpus, pool_compare, pool_energy, pool_page, pool_export;
