/* Moves another process's GPU memory into its host memory and back, through the CUDA driver's
 * checkpoint API. The process must not be stopped meanwhile, as one of its threads does the work.
 * These calls load libcuda for good and take seconds: make them in a child (os/worker.h). */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* Fails, saying why, where the driver cannot do it. The rest need this first. */
bool gpu_suspend_open(errinfo *err);
/* Whether the process has initialised CUDA. */
bool gpu_suspend_knows(pid_t pid);
/* On failure the process is put back to work, as far as the driver lets it. */
bool gpu_suspend(pid_t pid, errinfo *err);
/* Gets the process working again from whatever step it was left at. Its GPUs must have room. */
bool gpu_suspend_undo(pid_t pid, errinfo *err);

/* What the process's memory map shows; needs no driver. */
typedef struct {
    bool uses_gpu;
    uint64_t unified_bytes; /* mapped from the unified-memory device */
} gpu_mappings;

gpu_mappings gpu_mappings_of(pid_t pid);
gpu_mappings gpu_mappings_parse(const char *maps);
/* The driver cannot move managed memory, and may ruin the process by trying. */
bool gpu_mappings_show_managed_memory(gpu_mappings mappings, size_t gpu_count);
