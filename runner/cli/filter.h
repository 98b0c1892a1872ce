/* --tag and --state, which pick among runs. */
#pragma once

#include "cli/command.h"
#include "status/status.h"

/* For a command's table of options. */
#define FILTER_TAG_OPTION                                                                          \
    { "tag", 0, "TAG", "Only runs with that tag; with a,b both" }
#define FILTER_STATE_OPTION                                                                        \
    { "state", 0, "STATE", "Only runs in that state; with a,b either" }

bool filter_is_given(const cli_args *args);
/* Drops the runs that do not match. Fails for an unknown state or an empty value. */
bool filter_apply(const cli_args *args, summary_list *runs, errinfo *err);
/* Appends the ids of those that the words name, or without words of all runs, that match. */
bool filter_resolve(const cli_args *args, strvec *ids, errinfo *err);
