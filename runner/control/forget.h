/* What `rm` does to one run. */
#pragma once

#include "base/strvec.h"

typedef struct {
    bool checkpoints; /* remove the run's own models too */
    bool force;       /* also one that cannot be read, or whose host does not answer */
} forget_options;

/* Removes an ended run's folder. */
bool run_forget(const char *id, forget_options options, strvec *warnings, errinfo *err);
