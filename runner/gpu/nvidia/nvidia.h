/* NVIDIA's row of gpu/vendor.h, which has the contracts. For gpu/ only. */
#pragma once

#include "gpu/vendor.h"

#define NVIDIA_MASK "CUDA_VISIBLE_DEVICES"

void nvidia_open(unsigned asks, gpu_driver *driver);
void nvidia_read_card(gpu_sheet *sheet, gpu_device *card, unsigned number);
void nvidia_read_links(gpu_sheet *sheet, unsigned first);
gpu_sample nvidia_sample(const gpu_device *device, unsigned fields);
void nvidia_activity(const gpu_device *device, gpu_counters *counters, gpu_activity *activity);
size_t nvidia_processes(const gpu_device *device, gpu_process *found, size_t limit);
void nvidia_visible(const gpu_snapshot *snapshot, const strvec *masks, gpu_list *visible);
char *nvidia_mask_for(const gpu_snapshot *snapshot, const gpu_list *chosen,
                      const strvec *inherited);
