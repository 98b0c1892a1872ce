/* Real bandwidth and latency of this host's free GPUs, from the CUDA probe. */
#pragma once

#include "base/memory.h"

#include <stdint.h>

enum { MEASURE_HOST = -1 };

/* Copies in one direction. */
typedef struct {
    int64_t from, to; /* a GPU as nvidia-smi numbers it, or MEASURE_HOST */
    bool direct;      /* false between GPUs whose copies go through the host */
    bool verified;    /* the bytes that arrived are those that were sent */
    double bytes_per_second;
    double latency; /* seconds for a tiny copy, and the wait for it */
} measure_route;

typedef struct {
    measure_route *routes;
    size_t count;
} measurement;

/* Reserves the GPUs meanwhile, so that no run disturbs the figures or is disturbed. Fails if none
 * is free. */
bool measure_free_gpus(measurement *result, errinfo *err);
/* Fails if any route delivered wrong bytes. */
bool measure_check(const measurement *result, errinfo *err);
void measure_free(measurement *result);
