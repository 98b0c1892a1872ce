/* Joins gpu/ to energy/: the scope that measures a program's own GPUs on this host. It loads the
 * driver into the calling process, so it is not for a supervisor or a keeper. */
#pragma once

#include "energy/sensors.h"
#include "gpu/mask.h"

typedef struct metered_gpu metered_gpu;

typedef struct {
    energy_scope scope;
    gpu_snapshot snapshot;
    energy_gpu *described;
    metered_gpu *gpus;
    pid_t *roots; /* the program is these processes and their descendants */
    size_t root_count;
} gpu_meter;

#define AUTO_GPU_METER AUTO(gpu_meter_free) gpu_meter

/* `masks` are the program's, or NULL for those that this process inherited. The meter must not
 * move. */
void gpu_meter_open(gpu_meter *meter, const gpu_masks *masks);
void gpu_meter_add_root(gpu_meter *meter, pid_t pid);
/* The card of one of the scope's GPUs, and whether others used it at the last thorough reading. */
const gpu_device *gpu_meter_card(const gpu_meter *meter, size_t position, bool *is_shared);
void gpu_meter_free(gpu_meter *meter);
/* The same scope without GPUs, which costs nothing to make. */
energy_scope gpu_meter_bare_scope(void);
