/* The project whose code goes to another host, and its place there.
 *
 * remote.dir stands for the project's root, or for the folder that the command was typed in if it
 * ends as that does. The host's files there are never replaced: the run gets a snapshot, and
 * duties/code.c lays that out among links to the data. */
#pragma once

#include "control/code.h"

/* On the machine that has the code. `here` are the settings as they are there, and `there` as on
 * the host. Each returns, or sets *code to, the "code" of a start: {snapshot, source, folder, work,
 * files, git}, where `folder` (the command's) and `work` (trainer.dir) are below the root. */

/* Leaves *code NULL if, by remote.code, the host's own is to run. */
bool project_take(const settings *here, const settings *there, json_t **code, strvec *warnings,
                  errinfo *err);
/* Whether project_take would give code. Writes nothing. */
bool project_would_send(const settings *here, const settings *there);
/* The code that a run has kept; NULL if none. */
json_t *project_of_run(const run *r, const settings *s);
/* The present code of the folder that `earlier` came from. Leaves *code NULL unless that is in the
 * current folder's project, since another host names it and must not choose what is read here. */
bool project_take_again(const json_t *earlier, const settings *s, json_t **code, strvec *warnings,
                        errinfo *err);

/* On the host. The folders that these make are appended to `made`. */

/* Goes from remote.dir, which is the current folder unless it is `missing`, to the command's. */
bool project_enter(const json_t *code, const char *missing, strvec *made, errinfo *err);
/* Runs trainer.build if it `builds`, and appends the code.snapshot=VALUE that results. */
bool project_name_code(const json_t *code, const settings *s, bool builds, strvec *assignments,
                       errinfo *err);
/* The same for a new run, which also gets its trainer.dir and remote.source. */
bool project_settle(const json_t *code, const settings *s, bool builds, strvec *assignments,
                    strvec *made, errinfo *err);
