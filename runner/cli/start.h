/* What `train` and `sweep` do once they have their settings, which `rerun` gets elsewhere. */
#pragma once

#include "cli/command.h"
#include "config/settings.h"

/* Each honours --dry-run, --detach and --json, and returns the exit status. */
int start_run(const settings *s, const cli_args *args);
int start_sweep(const settings *s, const cli_args *args);
