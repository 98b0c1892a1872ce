/* trainer.configFile: the resolved settings, lent to a trainer that reads a fixed path. The user's
 * own file waits beside it as NAME.runner-original, so a crash at any moment loses nothing. */
#pragma once

#include "run/run.h"

/* Writes the settings to `path`, having moved the user's file aside. */
bool config_file_lend(const run *r, const settings *resolved, const char *path, strvec *warnings,
                      errinfo *err);
/* Puts the user's file back if this run's is still in its place. */
bool config_file_restore(const run *r, const settings *resolved, strvec *warnings, errinfo *err);
