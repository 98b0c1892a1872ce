/* This host's GPUs at one moment. Plain data; gpu/survey.h fills it. */
#pragma once

#include "base/buffer.h"
#include "base/units.h"

#include <sys/types.h>

enum {
    GPU_CARD_LIMIT = 64,
    GPU_DEVICE_LIMIT = GPU_CARD_LIMIT * 8, /* cards and their MIG instances */
    GPU_UUID_SIZE = 96,
    GPU_CPU_LIMIT = 2048,
};

/* The rows of gpu/vendor.h's table, in order of preference. */
typedef enum { GPU_NVIDIA, GPU_AMD, GPU_VENDOR_COUNT } gpu_vendor_id;

typedef enum {
    GPU_DRIVER_OK,
    GPU_DRIVER_ABSENT, /* this host has no GPU to compute on */
    GPU_DRIVER_BROKEN, /* it may have some, but the driver fails or does not answer */
} gpu_driver_state;

typedef enum {
    GPU_HEALTHY,
    GPU_SPLIT, /* a card in MIG mode: only its instances can be used */
    GPU_LOST,
    GPU_FORBIDDEN,
    GPU_HANGING,
} gpu_health;

typedef struct {
    uint64_t words[GPU_CPU_LIMIT / 64];
} gpu_cpus;

/* A card, or a MIG instance of one. A partition, of which a process can use several, counts as a
 * card. */
typedef struct {
    gpu_vendor_id vendor;
    int index; /* the card's: by vendor and then by PCI address, as nvidia-smi and amd-smi go */
    int board; /* the index of the card that has its sensors: its own, or an earlier partition */
    int mask_number; /* its number in a mask, where the vendor's runtime has an order of its own */
    int instance;    /* as nvidia-smi numbers it within the card */
    int gpu_instance_id, compute_instance_id;
    char uuid[GPU_UUID_SIZE]; /* empty if the card could not be asked */
    char name[96];
    gpu_health health;
    int faults; /* how many runs it has failed of late; reserve/faults.h sets these two */
    char last_fault[160];
    bool is_instance;
    bool is_partition;
    bool is_integrated; /* a processor's graphics, whose power reading includes the processor's */
    bool unopenable;    /* hidden from this user, so masks do not count it */
    bool exclusive;     /* its compute mode admits one process */
    /* The system, or another instance, uses its memory too. So what is in use proves no user. */
    bool memory_is_shared;
    opt_int memory_total, memory_used;
    opt_int utilization;   /* percent; with GPU_ASK_LOAD */
    opt_int memory_errors; /* uncorrected, since the driver loaded; with GPU_ASK_ERRORS */
    char bus_id[32];       /* as sysfs spells it; with GPU_ASK_LINKS */
    gpu_cpus cpus;         /* the nearest; with GPU_ASK_LINKS */
} gpu_device;

typedef struct {
    size_t device; /* a position in the snapshot's devices */
    pid_t pid;     /* inside a container, possibly the host's number for it */
    opt_int memory;
    bool graphics; /* it draws, and computes little or nothing */
    /* What /proc tells, if it shows the process at all. */
    bool visible;
    uid_t user;
    char name[16];
    char run[64];        /* the run whose container it says that it is in, or empty */
    pid_t ancestors[16]; /* its parent first; 0 past the last */
} gpu_process;

/* From worst to best. */
typedef enum {
    GPU_PATH_UNKNOWN,
    GPU_PATH_SYS,
    GPU_PATH_NODE,
    GPU_PATH_PHB,
    GPU_PATH_PXB,
    GPU_PATH_PIX,
    GPU_PATH_BOARD,
} gpu_path;

/* Peer access, or the driver's reason for refusing it. */
typedef enum {
    GPU_PEER_UNKNOWN,
    GPU_PEER_OK,
    GPU_PEER_NO_CHIPSET,
    GPU_PEER_NO_GPU,
    GPU_PEER_NO_TOPOLOGY,
    GPU_PEER_DISABLED,
    GPU_PEER_UNSUPPORTED,
} gpu_peer;

typedef struct {
    gpu_path path;
    gpu_vendor_id fabric; /* whose direct links these are: NVLink or xGMI */
    int direct_links;     /* how many, or as many as their bandwidth amounts to */
    gpu_peer peer;        /* OK only if it works in both directions */
} gpu_link;

/* {0} is an empty one. */
typedef struct {
    gpu_driver_state driver;
    char trouble[256]; /* unless the driver is OK: why, and the cure */
    char driver_versions[GPU_VENDOR_COUNT][80];
    bool is_saved;       /* read from text that has only the links: nothing else is known */
    gpu_device *devices; /* by index; a card's instances follow it */
    size_t device_count;
    gpu_process *processes;
    size_t process_count;
    size_t card_count;
    gpu_link *links; /* card_count squared, or NULL if they were not asked for */
} gpu_snapshot;

void gpu_snapshot_free(gpu_snapshot *snapshot);
#define AUTO_SNAPSHOT AUTO(gpu_snapshot_free) gpu_snapshot

/* NULL if there is none. */
const gpu_device *gpu_find(const gpu_snapshot *snapshot, const char *uuid);
const gpu_device *gpu_card(const gpu_snapshot *snapshot, int index);
/* Between two cards, by index. All unknown where nothing was read. */
gpu_link gpu_link_between(const gpu_snapshot *snapshot, int a, int b);
/* Bit N is set if card N hangs. */
uint64_t gpu_hanging_cards(const gpu_snapshot *snapshot);
/* Moves the links and what was read with them to a later snapshot of the same host. */
void gpu_snapshot_inherit_links(gpu_snapshot *later, gpu_snapshot *earlier);

short_text gpu_label(const gpu_device *device); /* "1", or "1:2" for a MIG instance */
const char *gpu_health_name(gpu_health health);
short_text gpu_link_name(gpu_link link); /* "NV2", "XGMI", "PIX"; "?" when unknown */

/* Fills in what /proc tells. */
void gpu_process_identify(gpu_process *process);
/* Whether it computes, as opposed to drawing a desktop or waiting for clients. */
bool gpu_process_computes(const gpu_process *process);
bool gpu_process_descends_from(const gpu_process *process, pid_t ancestor);
/* Whether more memory is in use than the driver and a desktop account for. */
bool gpu_memory_is_occupied(const gpu_device *device);

/* What is taken of the memory of the device at that position, and would not be given back. */
int64_t gpu_memory_taken(const gpu_snapshot *snapshot, size_t position);
/* Whether it has failed a run or counts uncorrected errors, though it still answers. */
bool gpu_is_suspect(const gpu_device *device);
size_t gpu_count_cards(const gpu_snapshot *snapshot, gpu_vendor_id vendor);

/* Appends "0-7,16-23". */
void gpu_cpus_format(const gpu_cpus *cpus, buffer *out);
bool gpu_cpus_parse(const char *text, gpu_cpus *cpus);
