/* Readings of one NVIDIA card or MIG instance. */
#include "gpu/nvidia/nvidia.h"
#include "gpu/nvidia/nvml.h"

gpu_sample nvidia_sample(const gpu_device *device, unsigned fields) {
    gpu_sample sample = {0};
    const nvml_api *api = nvml_calls();
    nvml_device handle = NULL;
    if (!nvml_find_device(api, device->uuid, &handle))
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
    if (!nvml_find_device(api, device->uuid, &handle))
        return 0;
    return nvml_read_processes(api, handle, found, limit);
}
