/* An attempt that runs in the project gets whatever its files hold when it reads them. This keeps
 * its record true. The observer notes when a config is read, but not when source code is. */
#pragma once

#include "run/run.h"

/* About as long as a trainer takes to read its code. */
enum { EDITS_STARTUP_SECONDS = 20 };

/* Of the latest attempt so far. Edits that it has read, or that came as it started, make warnings;
 * later ones that it could have read, a note for the caller to free, or NULL. */
void edits_admit(const run *r, const settings *resolved, strvec *warnings, char **note);
