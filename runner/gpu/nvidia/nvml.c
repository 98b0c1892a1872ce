#include "gpu/nvidia/nvml.h"

#include "base/memory.h"
#include "base/str.h"

#include <dlfcn.h>
#include <string.h>

#define AT(member) offsetof(nvml_api, member)

/* The first name that the library has wins. Processes are listed with _v2, as the first drivers of
 * the 535 series gave _v3 larger entries than all before and after them. */
static const struct {
    size_t offset;
    const char *names[3];
} SYMBOLS[] = {
    {AT(init), {"nvmlInit_v2", "nvmlInit"}},
    {AT(error_text), {"nvmlErrorString"}},
    {AT(driver_version), {"nvmlSystemGetDriverVersion"}},
    {AT(count), {"nvmlDeviceGetCount_v2", "nvmlDeviceGetCount"}},
    {AT(by_index), {"nvmlDeviceGetHandleByIndex_v2", "nvmlDeviceGetHandleByIndex"}},
    {AT(by_uuid), {"nvmlDeviceGetHandleByUUID"}},
    {AT(uuid), {"nvmlDeviceGetUUID"}},
    {AT(name), {"nvmlDeviceGetName"}},
    {AT(compute_mode), {"nvmlDeviceGetComputeMode"}},
    {AT(memory), {"nvmlDeviceGetMemoryInfo"}},
    {AT(memory_v2), {"nvmlDeviceGetMemoryInfo_v2"}},
    {AT(utilization), {"nvmlDeviceGetUtilizationRates"}},
    {AT(power), {"nvmlDeviceGetPowerUsage"}},
    {AT(energy), {"nvmlDeviceGetTotalEnergyConsumption"}},
    {AT(temperature), {"nvmlDeviceGetTemperature"}},
    {AT(temperature_v), {"nvmlDeviceGetTemperatureV"}},
    {AT(clock), {"nvmlDeviceGetClockInfo"}},
    {AT(clock_events),
     {"nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"}},
    {AT(gpm_allocate), {"nvmlGpmSampleAlloc"}},
    {AT(gpm_sample), {"nvmlGpmSampleGet"}},
    {AT(gpm_metrics), {"nvmlGpmMetricsGet"}},
    {AT(numa_node), {"nvmlDeviceGetNumaNodeId"}},
    {AT(driver_model), {"nvmlDeviceGetDriverModel_v2", "nvmlDeviceGetDriverModel"}},
    {AT(ecc_errors), {"nvmlDeviceGetTotalEccErrors"}},
    {AT(compute),
     {"nvmlDeviceGetComputeRunningProcesses_v2", "nvmlDeviceGetComputeRunningProcesses_v3"}},
    {AT(compute_v1), {"nvmlDeviceGetComputeRunningProcesses"}},
    {AT(graphics),
     {"nvmlDeviceGetGraphicsRunningProcesses_v2", "nvmlDeviceGetGraphicsRunningProcesses_v3"}},
    {AT(graphics_v1), {"nvmlDeviceGetGraphicsRunningProcesses"}},
    {AT(mps_clients),
     {"nvmlDeviceGetMPSComputeRunningProcesses_v2", "nvmlDeviceGetMPSComputeRunningProcesses_v3"}},
    {AT(mig_mode), {"nvmlDeviceGetMigMode"}},
    {AT(mig_limit), {"nvmlDeviceGetMaxMigDeviceCount"}},
    {AT(mig_by_index), {"nvmlDeviceGetMigDeviceHandleByIndex"}},
    {AT(gpu_instance_id), {"nvmlDeviceGetGpuInstanceId"}},
    {AT(compute_instance_id), {"nvmlDeviceGetComputeInstanceId"}},
    {AT(pci), {"nvmlDeviceGetPciInfo_v3", "nvmlDeviceGetPciInfo_v2", "nvmlDeviceGetPciInfo"}},
    {AT(cpu_affinity), {"nvmlDeviceGetCpuAffinity"}},
    {AT(common_ancestor), {"nvmlDeviceGetTopologyCommonAncestor"}},
    {AT(peer_status), {"nvmlDeviceGetP2PStatus"}},
    {AT(nvlink_state), {"nvmlDeviceGetNvLinkState"}},
    {AT(nvlink_remote),
     {"nvmlDeviceGetNvLinkRemotePciInfo_v2", "nvmlDeviceGetNvLinkRemotePciInfo"}},
    {AT(nvlink_remote_type), {"nvmlDeviceGetNvLinkRemoteDeviceType"}},
};

static nvml_api calls;

const nvml_api *nvml_calls(void) {
    return &calls;
}

int nvml_open(void) {
    static bool is_open;
    if (is_open)
        return NVML_OK;
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return NVML_LIBRARY_NOT_FOUND;
    for (size_t i = 0; i < COUNT_OF(SYMBOLS); i++) {
        void *address = NULL;
        for (size_t k = 0; !address && k < COUNT_OF(SYMBOLS[i].names) && SYMBOLS[i].names[k]; k++)
            address = dlsym(library, SYMBOLS[i].names[k]);
        memcpy((char *)&calls + SYMBOLS[i].offset, &address, sizeof address);
    }
    int code = calls.init ? calls.init() : NVML_FUNCTION_NOT_FOUND;
    is_open = code == NVML_OK;
    return code;
}

bool nvml_find_device(const nvml_api *api, const char *uuid, nvml_device *handle) {
    if (nvml_open() != NVML_OK)
        return false;
    if (api->by_uuid)
        return api->by_uuid(uuid, handle) == NVML_OK;
    unsigned count = 0;
    NVML_CALL(api, count, &count);
    for (unsigned i = 0; i < count; i++) {
        char found[GPU_UUID_SIZE] = "";
        if (NVML_CALL(api, by_index, i, handle) == NVML_OK &&
            NVML_CALL(api, uuid, *handle, found, sizeof found) == NVML_OK && str_equal(found, uuid))
            return true;
    }
    return false;
}

opt_int nvml_read_celsius(const nvml_api *api, nvml_device device) {
    enum { CORE_SENSOR = 0 };
    nvml_temperature newer = {.version = 1U << 24 | sizeof newer, .sensor = CORE_SENSOR};
    unsigned older = 0;
    if (NVML_CALL(api, temperature_v, device, &newer) == NVML_OK)
        return known_int(newer.celsius);
    return NVML_CALL(api, temperature, device, CORE_SENSOR, &older) == NVML_OK ? known_int(older)
                                                                               : (opt_int){0};
}

int nvml_read_memory(const nvml_api *api, nvml_device device, nvml_memory *memory) {
    nvml_memory_v2 detailed = {.version = 2U << 24 | sizeof detailed};
    int code = NVML_CALL(api, memory_v2, device, &detailed);
    if (code != NVML_OK)
        return api->memory ? api->memory(device, memory) : code;
    *memory = (nvml_memory){detailed.total, detailed.free, detailed.used};
    return NVML_OK;
}

typedef struct {
    gpu_process *found;
    size_t count, limit;
} process_list;

static void add_process(process_list *list, const nvml_process *entry, bool graphics) {
    /* Browsers both compute and draw, but so do trainers that render a simulation. */
    enum { DESKTOP_BYTES = 512 << 20 };
    for (size_t i = 0; i < list->count; i++)
        if (list->found[i].pid == (pid_t)entry->pid) {
            list->found[i].graphics |= graphics && list->found[i].memory.value < DESKTOP_BYTES;
            return;
        }
    if (list->count < list->limit)
        list->found[list->count++] = (gpu_process){
            .pid = (pid_t)entry->pid,
            .memory = entry->memory > INT64_MAX ? (opt_int){0} : known_int((int64_t)entry->memory),
            .graphics = graphics,
        };
}

static void list_processes(process_list *list, nvml_device device, nvml_process_lister call,
                           nvml_process_lister call_v1, bool graphics) {
    enum { ROOM = 1024 };
    size_t stride = sizeof(nvml_process);
    nvml_process entries[ROOM];
    unsigned count = ROOM;
    if (!call || call(device, &count, entries) != NVML_OK) {
        stride = offsetof(nvml_process, gpu_instance_id);
        count = ROOM;
        if (!call_v1 || call_v1(device, &count, entries) != NVML_OK)
            return;
    }
    for (size_t i = 0; i < count && i < ROOM; i++) {
        nvml_process entry = {0};
        memcpy(&entry, (const char *)entries + i * stride, stride);
        add_process(list, &entry, graphics);
    }
}

size_t nvml_read_processes(const nvml_api *api, nvml_device device, gpu_process *found,
                           size_t limit) {
    process_list list = {.found = found, .limit = limit};
    list_processes(&list, device, api->compute, api->compute_v1, false);
    list_processes(&list, device, api->mps_clients, NULL, false);
    list_processes(&list, device, api->graphics, api->graphics_v1, true);
    return list.count;
}
