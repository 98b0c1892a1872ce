/* The ways into a supervisor. `duties` ends with NULL, and their hooks run in its order. */
#pragma once

#include "supervisor/duty.h"

/* Claims the run and supervises it until it ends. Success if another supervisor has it already.
 * `ready_fd`, unless -1, is closed once the claim is settled. */
bool supervisor_main(const duty *const *duties, const char *run_dir, int ready_fd, strvec *warnings,
                     errinfo *err);
/* The batch script's command: supervises the run, if it still expects the job `tag`. */
bool supervisor_main_in_job(const duty *const *duties, const char *run_dir, const char *tag,
                            strvec *warnings, errinfo *err);
