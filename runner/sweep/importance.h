/* How much a varied key mattered: the share of the variance of the trials' ranks that the key
 * explains by itself, less what chance would (Kelley's epsilon squared). Ranks keep one diverged
 * trial from outweighing the rest. Numbers with many values are grouped into a few intervals. */
#pragma once

#include "base/number.h"

#include <stddef.h>

typedef struct {
    const char *value; /* of the key */
    double score;
} importance_sample;

/* From 0 to 1, and 0 for what chance could account for. Unknown with too few trials to tell.
 * Reorders and overwrites the samples. */
opt_real importance_of(importance_sample *samples, size_t count);
