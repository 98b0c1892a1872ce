/* This host's GPUs with whoever holds them, for showing. Writes nothing. */
#pragma once

#include "gpu/mask.h"
#include "gpu/survey.h"
#include "queue/ticket.h"

/* A run of runner's, or a process that belongs to none. */
typedef struct {
    size_t device;              /* a position in the snapshot */
    const ticket *run;          /* NULL for such a process */
    const gpu_process *process; /* for a run: its largest on this GPU, or NULL */
    opt_int memory;
} gpu_holder;

typedef struct {
    gpu_snapshot snapshot;
    ticket_list tickets;
    char *queue_trouble; /* why the tickets could not be read, or NULL */
    gpu_holder *holders;
    size_t holder_count;
    const ticket **waiters; /* in order of service */
    size_t waiter_count;
} gpu_census;

/* Cannot fail: trouble is part of the result. */
gpu_census census_take(gpu_question question);
/* Of the host whose `nvidia-smi topo -m` is in that file; "-" is stdin. */
bool census_from_file(const char *path, gpu_census *census, errinfo *err);
void census_free(gpu_census *census);
#define AUTO_CENSUS AUTO(census_free) gpu_census

/* "free", "busy", "shared" (in slices), "mig", "lost", "forbidden" or "hanging". */
const char *census_state(const gpu_census *census, size_t device);
/* The best that many of the free GPUs which this process may use. */
bool census_pick(const gpu_census *census, size_t count, gpu_list *picked, errinfo *err);
