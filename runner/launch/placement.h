/* Where an attempt runs: a list of nodes, each with its GPUs. Plain data. */
#pragma once

#include "base/json.h"
#include "gpu/snapshot.h"

/* The index of a GPU that a scheduler has granted, where only its node could tell which. */
enum { PLACEMENT_UNSEEN = -1 };

typedef struct {
    int64_t index; /* as `runner gpus` numbers it */
    char uuid[96];
    opt_int memory_bytes;
} placement_gpu;

typedef struct {
    char *host;
    placement_gpu *gpus;
    size_t gpu_count;
    gpu_vendor_id vendor;
    bool mixed; /* it has another vendor's GPUs too */
    char *
        mask; /* in that vendor's variable; "" on the CPU; NULL keeps what a scheduler sets there */
    char *cpus; /* to bind to, as "0-7,16-23"; NULL leaves the affinity alone */
} placement_node;

typedef struct {
    placement_node *nodes; /* the first is the supervisor's */
    size_t node_count;
} placement;

void placement_free(placement *p);
placement placement_copy(const placement *p);
/* Adds a node without GPUs. The pointer is valid until the next is added. */
placement_node *placement_add_node(placement *p, const char *host);
void placement_add_unseen_gpus(placement_node *node, size_t count);
bool placement_gpu_is_seen(const placement_gpu *gpu);
/* Sets and unsets the variables that show the node's GPUs and no others, if it has a mask. */
void placement_assign_mask(const placement_node *node, strvec *env);
/* ${run.gpuUuids}: the first node's, between commas. One that is unknown has a stand-in. */
NEVER_NULL char *placement_uuids(const placement *p);
size_t placement_gpu_total(const placement *p);
json_t *placement_to_json(const placement *p);
placement placement_from_json(const json_t *nodes);
