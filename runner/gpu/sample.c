#include "gpu/sample.h"

#include "gpu/vendor.h"

gpu_sample gpu_sample_read(const gpu_device *device, unsigned fields) {
    return gpu_vendor_of(device->vendor)->sample(device, fields);
}

gpu_activity gpu_sample_activity(const gpu_device *card, gpu_counters *counters) {
    const gpu_vendor *vendor = gpu_vendor_of(card->vendor);
    gpu_activity activity = {0};
    if (vendor->activity)
        vendor->activity(card, counters, &activity);
    if (!activity.busy.known) {
        opt_int load = vendor->sample(card, GPU_SAMPLE_UTILIZATION).utilization;
        activity.busy = (opt_real){load.known, (double)load.value};
    }
    return activity;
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
