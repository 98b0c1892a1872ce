/* Samples what the trainer's GPUs and processes are doing, for `profile`, at a pace that costs a
 * quarter of a percent of a core. Rows grow longer with the attempt, to about 3,000 in a week. */
#pragma once

#include "gpu/sample.h"
#include "keeper/gpu_meter.h"
#include "os/proc.h"
#include "profile/activity.h"
#include "store/journal.h"

typedef struct {
    const gpu_meter *gpus;
    gpu_counters counters[ACTIVITY_MAX_GPUS];
    journal rows;
    activity_row open;            /* being filled */
    proc_list before;             /* the trainer's processes at the last sample */
    double started, sampled, due; /* clock_steady */
} activity_meter;

/* Without a GPU or a journal, it never comes due. */
void activity_meter_start(activity_meter *meter, const gpu_meter *gpus, const char *path);
double activity_meter_delay(const activity_meter *meter);
/* Samples if that is due, or if it `is_last`. Time spent paused is in no row. */
void activity_meter_step(activity_meter *meter, bool is_paused, bool is_last);
