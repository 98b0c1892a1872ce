/* The small texts about GPUs: masks, lists of names or CPUs, Torque's file and memory maps. */
#include "gpu/filter.h"
#include "gpu/mask.h"
#include "gpu/suspend.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    gpu_device devices[] = {
        {.index = 0, .uuid = "GPU-aa", .health = GPU_SPLIT},
        {.index = 0, .uuid = "MIG-c", .is_instance = true, .gpu_instance_id = 3},
        {.index = 1, .health = GPU_FORBIDDEN, .unopenable = true},
        {.index = 2, .uuid = "GPU-b"},
        {.index = 3, .uuid = "GPU-ab", .health = GPU_SPLIT},
        {GPU_AMD, .index = 4, .mask_number = 1, .uuid = "GPU-00000000000000ab"},
        {GPU_AMD, .index = 5, .mask_number = 0, .uuid = "GPU-00000000000000ab-1"},
    };
    gpu_snapshot snapshot = {.devices = devices, .device_count = 7, .card_count = 6};
    AUTO_FREE char *text = str_ndup((const char *)data, size);
    AUTO_MASKS masks = {0};
    strvec_assign(&masks, "CUDA_VISIBLE_DEVICES", text);
    strvec_assign(&masks, "ROCR_VISIBLE_DEVICES", text);
    gpu_list visible = gpu_mask_visible(&snapshot, &masks);
    gpu_list usable = gpu_list_of_one_vendor(&snapshot, &visible);
    free(gpu_mask_for(&snapshot, &usable, &masks));
    gpu_filter_accepts((gpu_filter){.models = text}, "NVIDIA A100-SXM4", (opt_int){0});
    free(gpu_mask_from_torque(text, "node"));
    AUTO_STRVEC names = {0};
    strvec_split(&names, text, ",");
    gpu_list_named(&snapshot, &names, &visible, NULL);
    gpu_cpus_parse(text, &devices[0].cpus);
    gpu_mappings_parse(text);
    return 0;
}
