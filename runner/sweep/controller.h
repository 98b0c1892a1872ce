/* The one process that owns an active sweep. It starts trials as room comes free, judges them at
 * the rungs and answers requests. A trial exists only from its turn on, and at most one waits for
 * this host's GPUs. Trials outlive a killed controller, and its successor takes them up. */
#pragma once

#include "base/error.h"

/* As supervisor_main, for a sweep's folder. */
bool sweep_control(const char *sweep_dir, int ready_fd, errinfo *err);
