/* Which kinds of card a run accepts: gpu.minMemory and gpu.model. It needs only a name and a size,
 * so it serves for another host's cards too. */
#pragma once

#include "base/number.h"

/* {0} accepts all. */
typedef struct {
    int64_t min_memory; /* bytes */
    const char *models; /* globs, separated by commas */
} gpu_filter;

bool gpu_filter_is_set(gpu_filter filter);
/* A glob must match whole words of the name, in any case: A10 is no A100. Memory is rounded up to
 * whole GiB, as a card that is sold with 80 has 79.6. What is unknown meets no demand. */
bool gpu_filter_accepts(gpu_filter filter, const char *name, opt_int memory);
