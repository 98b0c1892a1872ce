#pragma once

#include "cli/command.h"
#include "control/difference.h"

/* Prints it as `diff` does, and returns the exit status. */
int diff_show(const run_difference *d, const cli_args *args);
