#pragma once

#include "cli/command.h"

/* Each prints to stdout and returns the exit status. */
int help_show_overview(void);
int help_show_command(const cli_command *command);
