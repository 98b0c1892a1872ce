/* What a node's GPUs and the trainer's processes were doing, stretch by stretch. The sampler keeps
 * it as the journal attempts/N/node-K/activity.M, one `activity` record a row. Plain data. */
#pragma once

#include "base/json.h"

enum { ACTIVITY_MAX_GPUS = 16 };

/* Each is a mean over the row: percentages as the GPU gives them, but for the clock. */
typedef enum {
    GPU_BUSY,      /* of the time, with any kernel running */
    GPU_SM,        /* of its multiprocessors, over the whole time */
    GPU_TENSOR,    /* of the time, on tensor cores */
    GPU_FP32,      /* of the time, on float32 without them */
    GPU_BANDWIDTH, /* of its memory's */
    GPU_CLOCK,     /* MHz */
    GPU_SLOWED,    /* of the time, by heat or the power brake; a power cap is not counted */
    GPU_SHARED,    /* of the time, with somebody else's process on it */
    GPU_FIGURES
} activity_gpu_figure;

typedef enum {
    CPU_TRAINER,      /* cores used by the busiest process that is no loader worker */
    CPU_WORKERS,      /* how many loader workers there are */
    CPU_WORKER_CORES, /* used by them all */
    CPU_DISK_WAIT,    /* the share of the workers, or else of the trainer, waiting for a disk */
    CPU_IDLE,         /* cores that the run may use and does not */
    CPU_FIGURES
} activity_cpu_figure;

/* As the records and `profile --json` spell them. */
extern const char *const activity_gpu_names[GPU_FIGURES];
extern const char *const activity_cpu_names[CPU_FIGURES];

/* A mean in the making, weighted by time. {0} is unknown. */
typedef struct {
    double sum, seconds;
} activity_mean;

typedef struct {
    int64_t index; /* as nvidia-smi numbers it */
    activity_mean figures[GPU_FIGURES];
} activity_gpu;

typedef struct {
    double end; /* Unix time */
    double seconds;
    activity_mean cpu[CPU_FIGURES];
    activity_gpu gpus[ACTIVITY_MAX_GPUS];
    size_t gpu_count;
} activity_row;

/* An unknown value changes nothing. */
void activity_add(activity_mean *mean, opt_real value, double seconds);
opt_real activity_value(activity_mean mean);
/* Adds a later row of the same node. */
void activity_absorb(activity_row *into, const activity_row *row);

json_t *activity_to_record(const activity_row *row);
/* False for a record of another kind. */
bool activity_from_record(const json_t *record, activity_row *row);
/* Sets each figure under its name. */
void activity_put_figures(json_t *object, const activity_mean *figures, const char *const *names,
                          size_t count);
