/* trainer.setup: shell text that prepares the environment which the trainer then inherits. */
#pragma once

#include "base/strvec.h"

/* A trainer that could not be started leaves a last log line that begins with this, and one of
 * these exit statuses. */
#define LAUNCH_FAILURE_PREFIX "runner: cannot start the trainer: "
enum { LAUNCH_SETUP_FAILED = 125, LAUNCH_NOT_FOUND = 127 };

/* A variable whose value joins LD_PRELOAD only once the set-up is over. */
#define SETUP_LATE_PRELOAD "RUNNER_LATE_PRELOAD"
/* The same for the front of PYTHONPATH. */
#define SETUP_LATE_PYTHONPATH "RUNNER_LATE_PYTHONPATH"
/* A file in the node's folder that gets the PATH which the set-up left. */
#define SETUP_PATH_REPORT "path"

/* Appends a command that runs `setup` in a bash and then becomes `trainer`, keeping its pid. */
void setup_wrap(const char *setup, const strvec *trainer, strvec *argv);
