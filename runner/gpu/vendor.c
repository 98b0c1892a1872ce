#include "gpu/vendor.h"

#include "base/str.h"
#include "gpu/amd/amd.h"
#include "gpu/nvidia/nvidia.h"

static const gpu_vendor vendors[GPU_VENDOR_COUNT] = {
    [GPU_NVIDIA] =
        {
            .name = "NVIDIA",
            .key = "nvidia",
            .sensor_source = "nvml",
            .sensor_prefix = "gpu",
            .driver_folder = "/proc/driver/nvidia",
            .control_device = "/dev/nvidiactl",
            .direct_link = "NV#",
            .direct_link_meaning = "that many NVLinks",
            .mask_variables = (const char *const[]){NVIDIA_MASK, NULL},
            .has_cuda = true,
            .when_silent =
                "the NVIDIA driver does not answer; look for Xid errors in `dmesg`, or turn "
                "persistence mode on if it is only slow to wake",
            .cures =
                {
                    [GPU_LOST] =
                        "look for Xid lines in `dmesg`, check its power and cooling, and reboot",
                    [GPU_FORBIDDEN] = "ask for access to its /dev/nvidia* file, or get it through "
                                      "the scheduler; if `nvidia-smi -q` shows its compute mode as "
                                      "prohibited, have root run `nvidia-smi -c DEFAULT`",
                    [GPU_SPLIT] = "as root, create some with `nvidia-smi mig -cgi PROFILE -C`, or "
                                  "turn MIG off with `nvidia-smi -i N -mig 0`",
                    [GPU_HANGING] = "end what runs on it; if that does not help, reboot",
                },
            .open = nvidia_open,
            .read_card = nvidia_read_card,
            .read_links = nvidia_read_links,
            .sample = nvidia_sample,
            .activity = nvidia_activity,
            .processes = nvidia_processes,
            .visible = nvidia_visible,
            .mask_for = nvidia_mask_for,
        },
    [GPU_AMD] =
        {
            .name = "AMD",
            .key = "amd",
            .sensor_source = "amdgpu",
            .sensor_prefix = "amdgpu",
            .driver_folder = "/sys/class/kfd",
            .control_device = "/dev/kfd",
            .direct_link = "XGMI",
            .direct_link_meaning = "Infinity Fabric",
            .mask_variables = amd_mask_variables,
            .when_silent = "the AMD driver does not answer; look for amdgpu errors in `dmesg`",
            .cures =
                {
                    [GPU_FORBIDDEN] = "join the group of its /dev/dri/renderD* file, or get it "
                                      "through the scheduler",
                    [GPU_HANGING] = "look for amdgpu errors in `dmesg`, and end what runs on it; "
                                    "if that does not help, reboot",
                },
            .peer_cause = "they share no xGMI link, and the kernel does not let them reach each "
                          "other over PCIe",
            .peer_cure = "keep each run to one xGMI group, or turn on Resizable BAR in the "
                         "firmware and boot with iommu=pt",
            .open = amd_open,
            .read_card = amd_read_card,
            .read_links = amd_read_links,
            .sample = amd_sample,
            .processes = amd_processes,
            .visible = amd_visible,
            .mask_for = amd_mask_for,
            .clear_other_masks = amd_clear_other_masks,
        },
};

const gpu_vendor *gpu_vendor_of(gpu_vendor_id id) {
    return &vendors[id];
}

gpu_vendor_id gpu_vendor_named(const char *key) {
    for (gpu_vendor_id id = 0; id < GPU_VENDOR_COUNT; id++)
        if (str_equal(vendors[id].key, key))
            return id;
    return GPU_NVIDIA;
}
