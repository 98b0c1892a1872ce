/* What `rm` does to one run. */
#pragma once

#include "catalog/remove.h"

typedef struct {
    bool checkpoints; /* remove the run's own models too */
    bool force;       /* also one that cannot be read, or whose host does not answer */
    bool dry_run;     /* only list what would go */
    removal *removed; /* gets the paths that go, and what stays; may be NULL */
    strvec *ids;      /* gets the runs that go; may be NULL */
} forget_options;

/* Removes an ended run's folder. */
bool run_forget(const char *id, forget_options options, strvec *warnings, errinfo *err);
