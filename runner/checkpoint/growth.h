/* Whether a checkpoint is still being written, so that a grace period may run on. Only what was
 * being written when the grace ran out counts, so a trainer that saves one checkpoint after another
 * cannot put its end off for ever. */
#pragma once

#include "base/strvec.h"
#include "os/worker.h"

#include <stdint.h>

/* {0} has not looked yet. */
typedef struct {
    worker looking; /* as the file server may hang */
    bool has_looked;
    strvec watched;
    int64_t largest;
    double began, grew, next_check; /* clock_steady */
} growth_watch;

/* Call it from the deadline on, until it is false. It never blocks, and is true while the file
 * server has yet to answer: a large save may be what keeps it busy. */
bool growth_continues(growth_watch *watch, const char *checkpoint_dir);
void growth_free(growth_watch *watch);
