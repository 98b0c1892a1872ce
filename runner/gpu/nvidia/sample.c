/* Readings of one NVIDIA card or MIG instance. */
#include "base/str.h"
#include "gpu/nvidia/nvidia.h"
#include "gpu/nvidia/nvml.h"

static bool find_device(const nvml_api *api, const char *uuid, nvml_device *handle) {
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

gpu_sample nvidia_sample(const gpu_device *device, unsigned fields) {
    gpu_sample sample = {0};
    const nvml_api *api = nvml_calls();
    nvml_device handle = NULL;
    if (!find_device(api, device->uuid, &handle))
        return sample;
    uint64_t energy = 0;
    unsigned reading = 0;
    nvml_utilization load;
    nvml_memory memory;
    if (fields & GPU_SAMPLE_ENERGY && NVML_CALL(api, energy, handle, &energy) == NVML_OK)
        sample.energy_mj = known_int((int64_t)(energy & INT64_MAX));
    if (fields & GPU_SAMPLE_POWER && NVML_CALL(api, power, handle, &reading) == NVML_OK)
        sample.watts = known_real(reading / 1000.0);
    if (fields & GPU_SAMPLE_UTILIZATION && NVML_CALL(api, utilization, handle, &load) == NVML_OK)
        sample.utilization = known_int(load.gpu);
    if (fields & GPU_SAMPLE_MEMORY && nvml_read_memory(api, handle, &memory) == NVML_OK) {
        sample.memory_used = known_int((int64_t)memory.used);
        sample.memory_total = known_int((int64_t)memory.total);
    }
    if (fields & GPU_SAMPLE_TEMPERATURE)
        sample.celsius = nvml_read_celsius(api, handle);
    return sample;
}

size_t nvidia_processes(const gpu_device *device, gpu_process *found, size_t limit) {
    const nvml_api *api = nvml_calls();
    nvml_device handle = NULL;
    if (!find_device(api, device->uuid, &handle))
        return 0;
    return nvml_read_processes(api, handle, found, limit);
}
