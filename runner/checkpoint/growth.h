/* Whether a checkpoint is still being written, so that a grace period may run on. Only what was
 * being written when the grace ran out counts, so a trainer that saves one checkpoint after another
 * cannot put its end off for ever. */
#pragma once

#include "base/strvec.h"

#include <stdint.h>

/* {0} has not looked yet. */
typedef struct {
    strvec watched;
    int64_t largest;
    double began, grew, next_check; /* clock_steady */
} growth_watch;

/* Call it from the deadline on, until it is false. */
bool growth_continues(growth_watch *watch, const char *checkpoint_dir);
void growth_free(growth_watch *watch);
