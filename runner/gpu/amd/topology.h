/* The GPUs that the kernel's compute driver (KFD) lists, and where their files are. Reading this
 * touches no card, so it cannot hang. */
#pragma once

#include "gpu/snapshot.h"

/* A card, or one partition of it. */
typedef struct {
    char uuid[GPU_UUID_SIZE]; /* the same for every user, whichever others that user may see */
    char bus_id[32];          /* the card's */
    char *folder;             /* in KFD's topology; NULL for a card that it does not list */
    char *pci;                /* the card's folder in sysfs */
    char *hwmon;              /* its sensors' folder, or NULL */
    int64_t node;             /* KFD's number, which links name */
    opt_int gpu_id;           /* what processes' files call it */
    uint64_t serial;          /* 0 if it has none; a card's partitions share it */
    uint64_t device_id, gfx_version;
    unsigned function;
    int mask_number; /* ROCm counts those that it may open, in KFD's order; else -1 */
    opt_int memory;
    bool is_partition;
    bool has_cpu;
    bool lists_peers; /* the kernel is new enough to list indirect links */
} amd_node;

typedef struct {
    amd_node nodes[GPU_CARD_LIMIT]; /* by PCI address */
    size_t count;
    bool has_kfd; /* otherwise these are the cards that have sensors, and they cannot compute */
} amd_topology;

/* `root` is "" but in tests. */
void amd_topology_read(const char *root, amd_topology *topology);
void amd_topology_free(amd_topology *topology);
/* This host's, read once in a process's life. */
const amd_topology *amd_topology_here(void);

/* Appends a `properties` file: lines of "name decimal". */
bool amd_read_properties(const char *folder, buffer *text);
/* 0 if it is missing. */
uint64_t amd_property(const buffer *text, const char *name);
/* The number that a file holds. `folder` may be NULL. */
opt_int amd_read_number(const char *folder, const char *name);
/* A small file's trimmed content, for the caller to free; NULL if there is none. */
char *amd_read_word(const char *folder, const char *name);
