/* Checks a sweep's settings and makes trials of them. run_create makes the sweep's own folder. */
#pragma once

#include "control/create.h"
#include "run/run.h"
#include "sweep/space.h"

/* Checks every listed value and the ends of every range, and previews the first trial. Writes
 * nothing. `before_build` is as for run_check. */
bool sweep_check(const settings *s, const sweep_space *space, bool before_build, run_preview *first,
                 strvec *warnings, errinfo *err);
/* Creates the run that tries those values and returns its id; control_supervise starts it. */
char *sweep_create_trial(const settings *s, const char *sweep_id, int64_t point,
                         const strvec *values, errinfo *err);
/* Whether the trials have a fixed model folder or config file, which only one can use at a time. */
bool sweep_shares_files(const settings *s, const sweep_space *space);
/* Refuses KEY=VALUE words that would make a resumed sweep's trials incomparable with its earlier
 * ones. */
bool sweep_check_changes(const strvec *assignments, errinfo *err);
