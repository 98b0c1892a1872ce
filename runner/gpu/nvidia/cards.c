/* NVIDIA's driver, cards and MIG instances, through NVML. */
#include "base/str.h"
#include "gpu/nvidia/nvidia.h"
#include "gpu/nvidia/nvml.h"
#include "gpu/pci.h"
#include "gpu/sheet.h"
#include "os/file.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void explain_driver(const nvml_api *api, int code, gpu_driver *found) {
    const char *known = NULL;
    found->is_broken = true;
    /* Login nodes share their software with GPU nodes, so the library alone proves nothing. */
    if ((code == NVML_LIBRARY_NOT_FOUND && !file_exists("/dev/nvidiactl")) ||
        (code == NVML_DRIVER_NOT_LOADED && !pci_has_nvidia_gpu())) {
        found->is_broken = false;
        known = "no NVIDIA driver is loaded";
    } else if (code == NVML_LIBRARY_NOT_FOUND) {
        known = "the NVIDIA driver is loaded, but libnvidia-ml.so.1 is missing; install the "
                "driver's utilities, or give the container the `utility` capability";
    } else if (code == NVML_DRIVER_NOT_LOADED) {
        known = "there is an NVIDIA GPU, but its driver is not loaded; as root, run "
                "`modprobe nvidia`, or reinstall the driver if the kernel was updated";
    } else if (code == NVML_VERSION_MISMATCH) {
        known = "NVIDIA driver/library version mismatch, as after an update of the driver; "
                "reboot, or reload the nvidia kernel modules";
    } else if (code == NVML_NO_PERMISSION) {
        known = "no permission to use the NVIDIA driver; ask for access to /dev/nvidia*";
    }
    if (known)
        STR_COPY(found->trouble, known);
    else
        snprintf(found->trouble, sizeof found->trouble,
                 "the NVIDIA driver fails with error %d (%s); see what `nvidia-smi` says", code,
                 api->error_text ? api->error_text(code) : "no description");
}

void nvidia_open(unsigned asks, gpu_driver *driver) {
    (void)asks;
    const nvml_api *api = nvml_calls();
    unsigned count = 0;
    int code = nvml_open();
    if (code == NVML_OK)
        code = NVML_CALL(api, count, &count);
    if (code != NVML_OK) {
        explain_driver(api, code, driver);
        return;
    }
    NVML_CALL(api, driver_version, driver->version, sizeof driver->version);
    driver->cards = count;
    if (!count)
        STR_COPY(driver->trouble, "the NVIDIA driver reports no GPU");
}

static bool is_denial(int code) {
    return code == NVML_NO_PERMISSION || code == NVML_BLOCKED_BY_SYSTEM;
}

/* Notes what a call's result says about the device. Returns whether the call worked. */
static bool check(gpu_device *device, int code) {
    if (code == NVML_GPU_LOST || code == NVML_RESET_REQUIRED)
        device->health = GPU_LOST;
    return code == NVML_OK;
}

/* For the calls that every working device answers, unless it has no such figure at all. */
static bool require(gpu_device *device, int code) {
    bool failed = code != NVML_OK && code != NVML_NOT_SUPPORTED && code != NVML_FUNCTION_NOT_FOUND;
    if (failed && device->health == GPU_HEALTHY)
        device->health = is_denial(code) ? GPU_FORBIDDEN : GPU_LOST;
    return check(device, code);
}

static void read_processes(const nvml_api *api, gpu_sheet *sheet, const gpu_device *device,
                           nvml_device handle) {
    size_t *total = &sheet->found.process_count;
    size_t count =
        nvml_read_processes(api, handle, sheet->processes + *total, PROBE_PROCESS_LIMIT - *total);
    while (count--)
        sheet->processes[(*total)++].device = (size_t)(device - sheet->devices);
}

static void read_device(const nvml_api *api, gpu_sheet *sheet, gpu_device *device,
                        nvml_device handle) {
    nvml_memory memory;
    nvml_utilization load;
    require(device, NVML_CALL(api, uuid, handle, device->uuid, sizeof device->uuid));
    check(device, NVML_CALL(api, name, handle, device->name, sizeof device->name));
    int code = nvml_read_memory(api, handle, &memory);
    if (require(device, code)) {
        device->memory_total = known_int((int64_t)(memory.total & INT64_MAX));
        device->memory_used = known_int((int64_t)(memory.used & INT64_MAX));
    } else if (code == NVML_NOT_SUPPORTED) {
        /* A GPU on the processor's own chip, such as a GB10, has the host's memory. */
        device->memory_total = known_int((int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
        device->memory_is_shared = true;
    }
    if (sheet->question.asks & GPU_ASK_LOAD &&
        check(device, NVML_CALL(api, utilization, handle, &load)))
        device->utilization = known_int(load.gpu);
    if (device->health != GPU_HEALTHY)
        return;
    read_processes(api, sheet, device, handle);
    /* Without a UUID it can be neither reserved nor named in a mask. */
    if (!device->uuid[0])
        device->health = GPU_FORBIDDEN;
}

static void read_instances(const nvml_api *api, gpu_sheet *sheet, const gpu_device *whole,
                           nvml_device card) {
    enum { PER_CARD = GPU_DEVICE_LIMIT / GPU_CARD_LIMIT - 1 };
    unsigned limit = 0;
    NVML_CALL(api, mig_limit, card, &limit);
    for (unsigned i = 0; i < limit && i < PER_CARD; i++) {
        nvml_device handle = NULL;
        unsigned ids[2] = {0};
        if (NVML_CALL(api, mig_by_index, card, i, &handle) != NVML_OK)
            continue;
        bool has_id = NVML_CALL(api, gpu_instance_id, handle, &ids[0]) == NVML_OK;
        NVML_CALL(api, compute_instance_id, handle, &ids[1]);
        gpu_device *device = &sheet->devices[sheet->found.device_count++];
        *device = (gpu_device){.index = whole->index,
                               .board = whole->index,
                               .memory_is_shared = whole->memory_is_shared,
                               .is_instance = true,
                               .instance = (int)i,
                               .gpu_instance_id = (int)ids[0],
                               .compute_instance_id = (int)ids[1]};
        read_device(api, sheet, device, handle);
        /* Compute instances share the memory of their GPU instance. */
        for (gpu_device *other = device - 1; has_id && other > whole; other--)
            if (other->gpu_instance_id == device->gpu_instance_id)
                other->memory_is_shared = device->memory_is_shared = true;
    }
}

/* The operating system keeps its page cache in the memory of a card that is a NUMA node, and under
 * WSL2 Windows holds most of it. Drivers before 550 cannot say the former. */
static bool system_uses_memory(const nvml_api *api, const gpu_device *card, nvml_device handle) {
    static const char *const superchips[] = {"GH200", "GB200", "GB300"};
    enum { MODEL_WDDM = 0 };
    unsigned node = 0;
    int model = 0;
    int pending = 0;
    for (size_t i = 0; i < COUNT_OF(superchips); i++)
        if (strstr(card->name, superchips[i]))
            return true;
    return (NVML_CALL(api, numa_node, handle, &node) == NVML_OK && (int)node >= 0) ||
           (NVML_CALL(api, driver_model, handle, &model, &pending) == NVML_OK &&
            model == MODEL_WDDM) ||
           file_exists("/dev/dxg");
}

static opt_int count_memory_errors(const nvml_api *api, nvml_device handle) {
    enum { UNCORRECTED = 1, SINCE_DRIVER_LOADED = 0 };
    uint64_t count = 0;
    return NVML_CALL(api, ecc_errors, handle, UNCORRECTED, SINCE_DRIVER_LOADED, &count) == NVML_OK
               ? known_int((int64_t)(count & INT64_MAX))
               : (opt_int){0};
}

void nvidia_read_card(gpu_sheet *sheet, gpu_device *card, unsigned number) {
    enum { MODE_DEFAULT = 0, MODE_PROHIBITED = 2 };
    const nvml_api *api = nvml_calls();
    if (card->health == GPU_HANGING)
        return;
    nvml_device handle = NULL;
    int code = NVML_CALL(api, by_index, number, &handle);
    if (code != NVML_OK) {
        card->unopenable = is_denial(code);
        card->health = card->unopenable ? GPU_FORBIDDEN : GPU_LOST;
        return;
    }
    unsigned mig = 0;
    unsigned pending = 0;
    int mode = MODE_DEFAULT;
    if (check(card, NVML_CALL(api, mig_mode, handle, &mig, &pending)) && mig)
        card->health = GPU_SPLIT;
    read_device(api, sheet, card, handle);
    if (check(card, NVML_CALL(api, compute_mode, handle, &mode)) && mode == MODE_PROHIBITED)
        card->health = GPU_FORBIDDEN;
    card->exclusive = mode != MODE_DEFAULT;
    card->memory_is_shared |= system_uses_memory(api, card, handle);
    if (sheet->question.asks & GPU_ASK_ERRORS)
        card->memory_errors = count_memory_errors(api, handle);
    if (card->health == GPU_SPLIT)
        read_instances(api, sheet, card, handle);
}
