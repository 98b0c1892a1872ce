/* The order of checkpoints that nobody saw being saved. A pure function. */
#pragma once

#include "base/number.h"

#include <stddef.h>

typedef struct {
    const char *name;
    double modified;
    size_t index;     /* the caller's own */
    opt_int progress; /* the step inside it; or the epoch, if that is so for all */
} checkpoint_rank;

/* Oldest first. What is inside them decides. Then, within a series, the numbers do, so model9 comes
 * before model19 whatever their times; between series, and between equal numbers, the time does. */
void checkpoint_sort(checkpoint_rank *items, size_t count);
