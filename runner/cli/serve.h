/* The questions of `runner __serve` that need the commands' own code. See remote/questions.h. */
#pragma once

#include "cli/command.h"
#include "remote/questions.h"

/* A start is {argv, alias, config: {name, text, is_base}, code, env}: a command with the config
 * that goes with it, and unless the host's is to run, code as remote/project.h describes it.
 * `resume` has new_code instead. */

/* Answers with an offer, as remote/offer.h describes it. */
bool serve_offer(cli_table commands, const question *start, json_t *offer, errinfo *err);
/* Runs the command in this process, and returns its exit status. */
int serve_start(cli_table commands, const question *start);
