#include "gpu/list.h"

#include "base/str.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

bool gpu_list_has(const gpu_list *list, size_t position) {
    for (size_t i = 0; i < list->count; i++)
        if (list->at[i] == position)
            return true;
    return false;
}

void gpu_list_add(gpu_list *list, size_t position) {
    if (!gpu_list_has(list, position))
        list->at[list->count++] = (uint16_t)position;
}

void gpu_list_describe(const gpu_snapshot *snapshot, const gpu_list *list, buffer *out) {
    buffer_add_text(out, list->count == 1 ? "GPU" : "GPUs");
    for (size_t i = 0; i < list->count; i++)
        buffer_addf(out, "%s %s", i ? "," : "", gpu_label(&snapshot->devices[list->at[i]]).text);
}

void gpu_list_uuids(const gpu_snapshot *snapshot, const gpu_list *list, strvec *uuids) {
    for (size_t i = 0; i < list->count; i++)
        strvec_add(uuids, snapshot->devices[list->at[i]].uuid);
}

void gpu_list_add_device(const gpu_snapshot *snapshot, const gpu_device *device, size_t instances,
                         gpu_list *list) {
    size_t position = (size_t)(device - snapshot->devices);
    size_t added = 0;
    while (device->health == GPU_SPLIT && added < instances &&
           position + added + 1 < snapshot->device_count && device[added + 1].is_instance)
        gpu_list_add(list, position + ++added);
    if (!added)
        gpu_list_add(list, position);
}

gpu_list gpu_list_of_one_vendor(const gpu_snapshot *snapshot, const gpu_list *list) {
    gpu_list kept = {0};
    for (size_t i = 0; i < list->count; i++)
        if (snapshot->devices[list->at[i]].vendor == snapshot->devices[list->at[0]].vendor)
            gpu_list_add(&kept, list->at[i]);
    return kept;
}

bool gpu_name_is_uuid(const char *name) {
    return strncasecmp(name, "GPU-", 4) == 0 || strncasecmp(name, "MIG-", 4) == 0;
}

static const gpu_device *by_prefix(const gpu_snapshot *snapshot, const char *prefix) {
    const gpu_device *found = NULL;
    for (size_t i = 0; i < snapshot->device_count; i++) {
        const gpu_device *device = &snapshot->devices[i];
        if (strcasecmp(device->uuid, prefix) == 0)
            return device;
        if (strncasecmp(device->uuid, prefix, strlen(prefix)) != 0)
            continue;
        if (found)
            return NULL;
        found = device;
    }
    return found;
}

/* Also reads the form of drivers before 470: MIG-GPU-<uuid>/<GPU instance>/<compute instance>. */
static const gpu_device *by_uuid(const gpu_snapshot *snapshot, const char *entry) {
    const char *ids = strchr(entry, '/');
    if (!ids || !str_starts_with(entry, "MIG-GPU-"))
        return by_prefix(snapshot, entry);
    AUTO_FREE char *prefix = str_ndup(entry + 4, (size_t)(ids - entry) - 4);
    const gpu_device *card = by_prefix(snapshot, prefix);
    for (size_t i = 0; card && i < snapshot->device_count; i++) {
        const gpu_device *device = &snapshot->devices[i];
        char own[32];
        snprintf(own, sizeof own, "/%d/%d", device->gpu_instance_id, device->compute_instance_id);
        if (device->is_instance && device->index == card->index && str_equal(own, ids))
            return device;
    }
    return NULL;
}

static const gpu_device *nameless_card(const gpu_snapshot *snapshot, const gpu_list *named) {
    for (size_t i = 0; i < snapshot->device_count; i++)
        if (!snapshot->devices[i].uuid[0] && !gpu_list_has(named, i))
            return &snapshot->devices[i];
    return NULL;
}

const gpu_device *gpu_by_uuid(const gpu_snapshot *snapshot, const char *name,
                              const gpu_list *named) {
    const gpu_device *device = by_uuid(snapshot, name);
    return device ? device : nameless_card(snapshot, named);
}

static const gpu_device *by_label(const gpu_snapshot *snapshot, const char *label) {
    for (size_t i = 0; i < snapshot->device_count; i++)
        if (str_equal(gpu_label(&snapshot->devices[i]).text, label))
            return &snapshot->devices[i];
    return NULL;
}

bool gpu_list_named(const gpu_snapshot *snapshot, const strvec *names, gpu_list *list,
                    errinfo *err) {
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        const gpu_device *device =
            gpu_name_is_uuid(name) ? gpu_by_uuid(snapshot, name, list) : by_label(snapshot, name);
        if (!device)
            return error_usage(err,
                               "%s names no single GPU of this host's %zu; `runner gpus` "
                               "lists them",
                               name, snapshot->card_count);
        gpu_list_add_device(snapshot, device, SIZE_MAX, list);
    }
    return true;
}
