#pragma once

#include "cli/command.h"
#include "config/settings.h"

/* Loads the settings that `[CONFIG] [KEY=VALUE...] [-- COMMAND...]` name, and prints the
 * warnings. */
settings *sources_load(const cli_args *args, errinfo *err);
/* The same, but the warnings are appended to a list, which may be NULL. */
settings *sources_load_quietly(const cli_args *args, strvec *warnings, errinfo *err);
