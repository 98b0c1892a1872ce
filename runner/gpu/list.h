/* Sets of devices, and the names by which people and masks pick them. */
#pragma once

#include "base/strvec.h"
#include "gpu/snapshot.h"

/* Devices in an order that matters, as positions in a snapshot. {0} is an empty one. */
typedef struct {
    size_t count;
    uint16_t at[GPU_DEVICE_LIMIT];
} gpu_list;

bool gpu_list_has(const gpu_list *list, size_t position);
/* Does nothing if it is there. */
void gpu_list_add(gpu_list *list, size_t position);
/* Appends "GPU 0" or "GPUs 0, 3". */
void gpu_list_describe(const gpu_snapshot *snapshot, const gpu_list *list, buffer *out);
void gpu_list_uuids(const gpu_snapshot *snapshot, const gpu_list *list, strvec *uuids);
/* Adds the device or, for a card in MIG mode, up to that many of its instances. */
void gpu_list_add_device(const gpu_snapshot *snapshot, const gpu_device *device, size_t instances,
                         gpu_list *list);
/* Those of the same vendor as the first, since no program computes on two vendors' at once. */
gpu_list gpu_list_of_one_vendor(const gpu_snapshot *snapshot, const gpu_list *list);

bool gpu_name_is_uuid(const char *name);
/* By a UUID or a unique prefix of one. A sick card tells no UUID, so one that matches nothing is
 * taken for the first such card that `named` lacks. NULL if there is none. */
const gpu_device *gpu_by_uuid(const gpu_snapshot *snapshot, const char *name,
                              const gpu_list *named);
/* Resolves labels ("1", or "1:0" for a MIG instance) and UUIDs. */
bool gpu_list_named(const gpu_snapshot *snapshot, const strvec *names, gpu_list *list,
                    errinfo *err);
