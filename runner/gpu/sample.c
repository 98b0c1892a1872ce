#include "gpu/sample.h"

#include "gpu/vendor.h"

gpu_sample gpu_sample_read(const gpu_device *device, unsigned fields) {
    return gpu_vendor_of(device->vendor)->sample(device, fields);
}

size_t gpu_sample_processes(const gpu_device *device, gpu_process *found, size_t limit) {
    size_t listed = gpu_vendor_of(device->vendor)->processes(device, found, limit);
    size_t kept = 0;
    for (size_t i = 0; i < listed; i++) {
        gpu_process_identify(&found[i]);
        if (gpu_process_computes(&found[i]))
            found[kept++] = found[i];
    }
    return kept;
}
