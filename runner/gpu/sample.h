/* Readings of one GPU's sensors. These calls load its driver into the calling process for good, and
 * a sick card can block them for ever: make them in a child (os/worker.h), never in a supervisor.
 */
#pragma once

#include "gpu/snapshot.h"

enum {
    GPU_SAMPLE_ENERGY = 1 << 0,
    GPU_SAMPLE_POWER = 1 << 1,
    GPU_SAMPLE_UTILIZATION = 1 << 2,
    GPU_SAMPLE_MEMORY = 1 << 3,
    GPU_SAMPLE_TEMPERATURE = 1 << 4,
    GPU_SAMPLE_ALL = (1 << 5) - 1,
};

typedef struct {
    opt_int energy_mj; /* since the driver loaded; it can start again from 0 */
    opt_real watts;
    opt_int utilization; /* percent */
    opt_int memory_used, memory_total;
    opt_int celsius;
} gpu_sample;

/* What a card has been doing. The first five are percentages, as profile/activity.h has them. */
typedef struct {
    opt_real busy, sm, tensor, fp32, bandwidth;
    opt_real clock_mhz;
    opt_int slowed; /* by heat or the power brake */
} gpu_activity;

/* The driver's own readings of one card, kept from call to call. Starts as {0}. */
typedef struct {
    void *earlier, *later;
} gpu_counters;

/* `fields` are the GPU_SAMPLE_* wanted, as each costs up to a few milliseconds. The rest stay
 * unknown, and so does whatever the driver, the card or a MIG instance does not report. */
gpu_sample gpu_sample_read(const gpu_device *device, unsigned fields);
/* Since the last call with these counters, where the card has any; else just now. */
gpu_activity gpu_sample_activity(const gpu_device *card, gpu_counters *counters);
/* Lists up to `limit` processes that compute on it, and returns how many. */
size_t gpu_sample_processes(const gpu_device *device, gpu_process *found, size_t limit);
