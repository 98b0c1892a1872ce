/* Joins gpu/ to energy/: the scope that measures a program's own GPUs on this host. It loads NVML
 * into the calling process, so it is not for a supervisor or a keeper. */
#pragma once

#include "base/strvec.h"
#include "energy/sensors.h"
#include "gpu/snapshot.h"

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

/* `mask` is the program's CUDA_VISIBLE_DEVICES, or NULL for the one that this process inherited.
 * `env` is what the program gets on top of this process's variables. The mask and `env` must
 * outlive the meter, which must not move. */
void gpu_meter_open(gpu_meter *meter, const char *mask, const strvec *env);
void gpu_meter_add_root(gpu_meter *meter, pid_t pid);
void gpu_meter_free(gpu_meter *meter);
/* The same scope without NVIDIA's GPUs, which costs nothing to make. */
energy_scope gpu_meter_bare_scope(const char *mask, const strvec *env);
