/* Which GPUs a process may use, as each vendor's runtime reads its variables. */
#pragma once

#include "gpu/list.h"

/* NAME=VALUE of the variables that narrow what a process sees. {0} hides nothing. */
typedef strvec gpu_masks;
#define AUTO_MASKS AUTO_STRVEC

/* What runner gives a process. */
typedef struct {
    gpu_vendor_id vendor;
    const char *value; /* "" for the CPU */
    bool mixed;        /* the host has another vendor's cards too, which must be hidden */
} gpu_mask;

/* Those that this process was given, in its environment or by Torque's file of GPUs. */
gpu_masks gpu_masks_inherited(void);
/* The value of the first vendor's own variable to be set, and that vendor; NULL if none is. Without
 * a driver to ask, that is the scheduler's word on what a job has. */
const char *gpu_masks_leading(const gpu_masks *masks, gpu_vendor_id *vendor);
/* Whether they leave no GPU whatever the host has, so that no driver need be asked. */
bool gpu_masks_hide_all(const gpu_masks *masks);
/* For messages: CUDA_VISIBLE_DEVICES=0,1. `quoted` puts the values in quotes. */
NEVER_NULL char *gpu_masks_describe(const gpu_masks *masks, bool quoted);
/* The mask that a Torque GPU file amounts to on that host. */
NEVER_NULL char *gpu_mask_from_torque(const char *gpu_file, const char *host);

/* What they let through, healthy or not, vendor by vendor; NULL lets everything. A card in MIG mode
 * is represented by its instances. */
gpu_list gpu_mask_visible(const gpu_snapshot *snapshot, const gpu_masks *masks);
/* The value that shows exactly these, all of one vendor, in a process that gpu_mask_assign and
 * CUDA_DEVICE_ORDER=PCI_BUS_ID prepare. With `inherited` NULL it does not rely on the latter. */
NEVER_NULL char *gpu_mask_for(const gpu_snapshot *snapshot, const gpu_list *chosen,
                              const gpu_masks *inherited);
/* Assigns NAME=VALUE in `env`, and adds NAME for what must be unset. */
void gpu_mask_assign(gpu_mask mask, strvec *env);
