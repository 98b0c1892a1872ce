/* What a run's settings ask of this host's GPUs. */
#pragma once

#include "config/settings.h"
#include "gpu/filter.h"
#include "gpu/mask.h"
#include "launch/placement.h"
#include "queue/ticket.h"

typedef struct {
    strvec counts;   /* numbers or "all", the best first */
    strvec devices;  /* gpu.devices; empty for all */
    gpu_masks masks; /* the inherited ones */
    int64_t min_memory;
    char *models; /* gpu.model, or NULL */
    int64_t slice;
    bool enforces_slice;
    int64_t priority;
    bool one_if_alone; /* the count falls to 1 where there is no second GPU */
    bool needs_peers;
    bool yields;
    bool fails_when_busy;
    bool cpu_when_absent;
    bool none_granted; /* it is in a job that got no GPU */
} gpu_need;

/* `count`, when known, replaces gpu.count. */
gpu_need need_from_settings(const settings *s, opt_int count);
void need_free(gpu_need *need);
/* Whether it is a CPU run whatever the host has. */
bool need_is_cpu_only(const gpu_need *need);
/* Whether a CPU run is among the counts that will do. */
bool need_accepts_cpu(const gpu_need *need);

/* Fills in the ticket's counts and GPUs, or leaves it asking for nothing if the run is to use the
 * CPU. Appends what the user should know to `notice`. Fails if no amount of waiting would do. */
bool need_resolve(const gpu_need *need, const gpu_snapshot *snapshot, ticket *t, buffer *notice,
                  errinfo *err);
/* Fails, listing them, unless all of these are of the kind that gpu.minMemory and gpu.model ask. */
bool need_check_kind(const settings *s, const gpu_snapshot *snapshot, const gpu_list *granted,
                     errinfo *err);
/* Gives the node those GPUs, and the mask that shows only them. */
void need_give_gpus(placement_node *node, const gpu_snapshot *snapshot, const gpu_list *chosen,
                    const gpu_masks *inherited);
/* One node, this host, with those GPUs; none gives a CPU run. */
placement need_placement(const gpu_need *need, const gpu_snapshot *snapshot,
                         const gpu_list *chosen);
/* The GPUs that this process may use, as gpu_masks_inherited, but none in a job that got none. */
gpu_masks need_inherited_masks(const settings *s);
