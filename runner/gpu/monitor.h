/* Keeps a display supplied with this host's GPUs. A survey loads the driver anew each time, which
 * is too dear for every second, so one child stays and sends readings. */
#pragma once

#include "gpu/sample.h"
#include "gpu/snapshot.h"

typedef struct {
    int index;
    char name[64];
    gpu_health health;
    gpu_sample sample;
    size_t process_count;
    gpu_process processes[8]; /* the first few */
    short_text users[8];
} monitored_gpu;

typedef struct {
    char trouble[256]; /* empty unless the driver is broken */
    size_t count;
    monitored_gpu cards[GPU_CARD_LIMIT];
} monitored_gpus;

/* {0} is stopped. */
typedef struct {
    pid_t child;
    int fd;       /* readable when there is something to collect; -1 once the child has ended */
    double heard; /* clock_steady of the last readings */
    bool has_spoken;
    monitored_gpus latest;
} gpu_monitor;

/* Readings come every `seconds`, or less often where they would take over 0.4% of a core. */
void gpu_monitor_start(gpu_monitor *monitor, double seconds);
/* Never blocks. Readings that have stopped coming are withdrawn. */
void gpu_monitor_collect(gpu_monitor *monitor, double seconds);
void gpu_monitor_stop(gpu_monitor *monitor);
