/* AMD's row of gpu/vendor.h, which has the contracts. It reads the kernel's files, as ROCm's own
 * tools do, and links nothing of ROCm. For gpu/ only. */
#pragma once

#include "gpu/vendor.h"

extern const char *const amd_mask_variables[];

void amd_open(unsigned asks, gpu_driver *driver);
void amd_read_card(gpu_sheet *sheet, gpu_device *card, unsigned number);
void amd_read_links(gpu_sheet *sheet, unsigned first);
gpu_sample amd_sample(const gpu_device *device, unsigned fields);
size_t amd_processes(const gpu_device *device, gpu_process *found, size_t limit);
void amd_visible(const gpu_snapshot *snapshot, const strvec *masks, gpu_list *visible);
char *amd_mask_for(const gpu_snapshot *snapshot, const gpu_list *chosen, const strvec *inherited);
void amd_clear_other_masks(const char *mask, bool mixed, strvec *env);
