/* CUDA_VISIBLE_DEVICES, as CUDA reads it. */
#include "base/str.h"
#include "gpu/nvidia/nvidia.h"

#include <string.h>

/* CUDA numbers only the cards that it may open, and ignores what follows the digits. */
static const gpu_device *by_cuda_number(const gpu_snapshot *snapshot, const char *entry) {
    char *end = NULL;
    long wanted = strtol(entry, &end, 10);
    for (size_t i = 0; end != entry && wanted >= 0 && i < snapshot->device_count; i++) {
        const gpu_device *device = &snapshot->devices[i];
        if (!device->is_instance && !device->unopenable && wanted-- == 0)
            return device;
    }
    return NULL;
}

static gpu_list shown_by(const gpu_snapshot *snapshot, const char *mask) {
    gpu_list shown = {0};
    gpu_list named = {0};
    AUTO_FREE char *entries = str_dup(mask);
    bool uuids = false;
    for (char *rest = entries; rest;) {
        const char *entry = str_trim(strsep(&rest, ","));
        uuids = named.count ? uuids : gpu_name_is_uuid(entry);
        const gpu_device *device = uuids != gpu_name_is_uuid(entry) ? NULL
                                   : uuids ? gpu_by_uuid(snapshot, entry, &named)
                                           : by_cuda_number(snapshot, entry);
        if (!device || device->vendor != GPU_NVIDIA)
            break;
        if (gpu_list_has(&named, (size_t)(device - snapshot->devices)))
            return (gpu_list){0};
        gpu_list_add(&named, (size_t)(device - snapshot->devices));
        gpu_list_add_device(snapshot, device, 1, &shown);
    }
    return shown;
}

void nvidia_visible(const gpu_snapshot *snapshot, const strvec *masks, gpu_list *visible) {
    const char *mask = strvec_lookup(masks, NVIDIA_MASK);
    gpu_list shown = shown_by(snapshot, mask);
    for (size_t i = 0; i < shown.count; i++)
        gpu_list_add(visible, shown.at[i]);
    for (size_t i = 0; !mask && i < snapshot->device_count; i++)
        if (snapshot->devices[i].vendor == GPU_NVIDIA)
            gpu_list_add_device(snapshot, &snapshot->devices[i], SIZE_MAX, visible);
}

/* CUDA leaves out the cards that it cannot use, which shifts the numbers of those after them. */
static bool numbers_mislead(const gpu_snapshot *snapshot, const gpu_list *chosen) {
    bool gap = false;
    for (size_t i = 0; i < snapshot->device_count; i++) {
        gpu_health health = snapshot->devices[i].health;
        if (health == GPU_SPLIT || (gap && gpu_list_has(chosen, i)))
            return true;
        gap |= health != GPU_HEALTHY;
    }
    return false;
}

static char *spell(const gpu_snapshot *snapshot, const gpu_list *chosen, bool uuids) {
    buffer mask = {0};
    for (size_t i = 0; i < chosen->count; i++) {
        const gpu_device *device = &snapshot->devices[chosen->at[i]];
        buffer_addf(&mask, "%s%s", i ? "," : "", uuids ? device->uuid : gpu_label(device).text);
    }
    return buffer_take(&mask);
}

/* Unless it is told otherwise, CUDA numbers the fastest cards first. */
static bool models_differ(const gpu_snapshot *snapshot) {
    const gpu_device *first = NULL;
    for (size_t i = 0; i < snapshot->device_count; i++) {
        const gpu_device *device = &snapshot->devices[i];
        if (device->vendor != GPU_NVIDIA || device->health != GPU_HEALTHY)
            continue;
        first = first ? first : device;
        if (!str_equal(first->name, device->name))
            return true;
    }
    return false;
}

char *nvidia_mask_for(const gpu_snapshot *snapshot, const gpu_list *chosen,
                      const strvec *inherited) {
    const char *before = inherited ? strvec_lookup(inherited, NVIDIA_MASK) : NULL;
    return spell(snapshot, chosen,
                 numbers_mislead(snapshot, chosen) || (!inherited && models_differ(snapshot)) ||
                     (before && gpu_name_is_uuid(before + strspn(before, " \t"))));
}
