/* What an NVIDIA card is doing, from its performance monitor (GPM, on Hopper and later) where the
 * user may read that. */
#include "gpu/nvidia/nvidia.h"
#include "gpu/nvidia/nvml.h"

enum { METRIC_GRAPHICS = 1, METRIC_SM = 2, METRIC_TENSOR = 5, METRIC_DRAM = 10, METRIC_FP32 = 12 };
enum { CLOCK_SM = 1 };
/* Hardware slowdown, both thermal slowdowns and the power brake. The power cap, 0x4, is normal. */
enum { SLOWING_EVENTS = 0x8 | 0x20 | 0x40 | 0x80 };

static void compare_samples(const nvml_api *api, const gpu_counters *counters,
                            gpu_activity *activity) {
    const struct {
        unsigned id;
        opt_real *figure;
    } wanted[] = {{METRIC_GRAPHICS, &activity->busy},
                  {METRIC_SM, &activity->sm},
                  {METRIC_TENSOR, &activity->tensor},
                  {METRIC_FP32, &activity->fp32},
                  {METRIC_DRAM, &activity->bandwidth}};
    nvml_gpm_query query = {.version = 1,
                            .count = COUNT_OF(wanted),
                            .earlier = counters->earlier,
                            .later = counters->later};
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        query.metrics[i] = (nvml_gpm_metric){.id = wanted[i].id, .code = NVML_NOT_SUPPORTED};
    if (NVML_CALL(api, gpm_metrics, &query) != NVML_OK)
        return;
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (query.metrics[i].code == NVML_OK && query.metrics[i].value >= 0)
            *wanted[i].figure = known_real(query.metrics[i].value);
}

static void read_counters(const nvml_api *api, nvml_device handle, gpu_counters *counters,
                          gpu_activity *activity) {
    if ((!counters->later && NVML_CALL(api, gpm_allocate, &counters->later) != NVML_OK) ||
        NVML_CALL(api, gpm_sample, handle, counters->later) != NVML_OK)
        return;
    if (counters->earlier)
        compare_samples(api, counters, activity);
    *counters = (gpu_counters){.earlier = counters->later, .later = counters->earlier};
}

void nvidia_activity(const gpu_device *device, gpu_counters *counters, gpu_activity *activity) {
    const nvml_api *api = nvml_calls();
    nvml_device handle = NULL;
    if (!nvml_find_device(api, device->uuid, &handle))
        return;
    read_counters(api, handle, counters, activity);
    unsigned megahertz = 0;
    unsigned long long events = 0;
    if (NVML_CALL(api, clock, handle, CLOCK_SM, &megahertz) == NVML_OK)
        activity->clock_mhz = known_real(megahertz);
    if (NVML_CALL(api, clock_events, handle, &events) == NVML_OK)
        activity->slowed = known_int((events & SLOWING_EVENTS) != 0);
}
