/* The part of NVIDIA's management library that runner uses, bound at run time. For this folder.
 * Any call can block for ever on a sick card, so only child processes make them. */
#pragma once

#include "gpu/snapshot.h"

typedef struct nvml_opaque_device *nvml_device;

enum {
    NVML_OK = 0,
    NVML_NOT_SUPPORTED = 3,
    NVML_NO_PERMISSION = 4,
    NVML_DRIVER_NOT_LOADED = 9,
    NVML_LIBRARY_NOT_FOUND = 12,
    NVML_FUNCTION_NOT_FOUND = 13,
    NVML_GPU_LOST = 15,
    NVML_RESET_REQUIRED = 16,
    NVML_BLOCKED_BY_SYSTEM = 17,
    NVML_VERSION_MISMATCH = 18,
};

typedef struct {
    uint64_t total, free, used;
} nvml_memory;

typedef struct {
    uint32_t version;
    uint64_t total, reserved, free, used;
} nvml_memory_v2;

typedef struct {
    unsigned gpu, memory;
} nvml_utilization;

/* Older drivers fill only the fields before `bus_id`. */
typedef struct {
    char short_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
} nvml_pci;

/* Unversioned calls give entries that end after `memory`. */
typedef struct {
    unsigned pid;
    uint64_t memory;
    unsigned gpu_instance_id, compute_instance_id;
} nvml_process;

typedef struct {
    unsigned version;
    int sensor, celsius;
} nvml_temperature;

typedef struct {
    unsigned id;
    int code;
    double value;
    const char *short_name, *long_name, *unit;
} nvml_gpm_metric;

/* The driver's own array grows from release to release, so this one is longer than any. */
typedef struct {
    unsigned version, count;
    void *earlier, *later;
    nvml_gpm_metric metrics[1024];
} nvml_gpm_query;

typedef int (*nvml_process_lister)(nvml_device, unsigned *count, void *entries);

/* A member is NULL where the driver lacks the call: use NVML_CALL. */
typedef struct {
    int (*init)(void);
    const char *(*error_text)(int);
    int (*driver_version)(char *, unsigned);
    int (*count)(unsigned *);
    int (*by_index)(unsigned, nvml_device *);
    int (*by_uuid)(const char *, nvml_device *);
    int (*uuid)(nvml_device, char *, unsigned);
    int (*name)(nvml_device, char *, unsigned);
    int (*compute_mode)(nvml_device, int *);
    int (*memory)(nvml_device, nvml_memory *);
    int (*memory_v2)(nvml_device, nvml_memory_v2 *);
    int (*utilization)(nvml_device, nvml_utilization *);
    int (*power)(nvml_device, unsigned *milliwatts);
    int (*energy)(nvml_device, uint64_t *millijoules);
    int (*temperature)(nvml_device, int sensor, unsigned *celsius);
    int (*temperature_v)(nvml_device, nvml_temperature *);
    int (*clock)(nvml_device, int kind, unsigned *megahertz);
    int (*clock_events)(nvml_device, unsigned long long *);
    int (*gpm_allocate)(void **sample);
    int (*gpm_sample)(nvml_device, void *sample);
    int (*gpm_metrics)(nvml_gpm_query *);
    int (*numa_node)(nvml_device, unsigned *);
    int (*driver_model)(nvml_device, int *current, int *pending);
    int (*ecc_errors)(nvml_device, int kind, int counter, uint64_t *);
    nvml_process_lister compute, compute_v1, graphics, graphics_v1, mps_clients;
    int (*mig_mode)(nvml_device, unsigned *current, unsigned *pending);
    int (*mig_limit)(nvml_device, unsigned *);
    int (*mig_by_index)(nvml_device, unsigned, nvml_device *);
    int (*gpu_instance_id)(nvml_device, unsigned *);
    int (*compute_instance_id)(nvml_device, unsigned *);
    int (*pci)(nvml_device, nvml_pci *);
    int (*cpu_affinity)(nvml_device, unsigned words, unsigned long *);
    int (*common_ancestor)(nvml_device, nvml_device, int *level);
    int (*peer_status)(nvml_device, nvml_device, int capability, int *status);
    int (*nvlink_state)(nvml_device, unsigned link, int *active);
    int (*nvlink_remote)(nvml_device, unsigned link, nvml_pci *);
    int (*nvlink_remote_type)(nvml_device, unsigned link, int *type);
} nvml_api;

#define NVML_CALL(api, call, ...) ((api)->call ? (api)->call(__VA_ARGS__) : NVML_FUNCTION_NOT_FOUND)

/* Loads and initialises the library, unless that is done, for the rest of the process's life.
 * Returns an NVML code. */
int nvml_open(void);
/* Its calls; all NULL until nvml_open has found it. */
const nvml_api *nvml_calls(void);
/* Opens the library if need be. */
bool nvml_find_device(const nvml_api *api, const char *uuid, nvml_device *handle);
opt_int nvml_read_celsius(const nvml_api *api, nvml_device device);
/* `used` leaves out the driver's reserve where the driver tells it apart. */
int nvml_read_memory(const nvml_api *api, nvml_device device, nvml_memory *memory);
/* Lists up to `limit` processes on the device, each once, with what NVML tells of them. */
size_t nvml_read_processes(const nvml_api *api, nvml_device device, gpu_process *found,
                           size_t limit);
