#include "profile/activity.h"

#include "base/str.h"
#include "store/journal.h"

#include <math.h>

const char *const activity_gpu_names[GPU_FIGURES] = {"busy",      "sm",        "tensor", "fp32",
                                                     "bandwidth", "clock_mhz", "slowed", "shared"};
const char *const activity_cpu_names[CPU_FIGURES] = {"trainer_cores", "workers", "worker_cores",
                                                     "disk_wait", "idle_cores"};

void activity_add(activity_mean *mean, opt_real value, double seconds) {
    if (!value.known || !isfinite(value.value))
        return;
    mean->sum += value.value * seconds;
    mean->seconds += seconds;
}

opt_real activity_value(activity_mean mean) {
    return mean.seconds > 0 ? known_real(mean.sum / mean.seconds) : (opt_real){0};
}

static void absorb_figures(activity_mean *into, const activity_mean *figures, size_t count) {
    for (size_t i = 0; i < count; i++)
        activity_add(&into[i], activity_value(figures[i]), figures[i].seconds);
}

void activity_absorb(activity_row *into, const activity_row *row) {
    into->end = row->end;
    into->seconds += row->seconds;
    into->gpu_count = row->gpu_count;
    absorb_figures(into->cpu, row->cpu, CPU_FIGURES);
    for (size_t i = 0; i < row->gpu_count; i++) {
        into->gpus[i].index = row->gpus[i].index;
        absorb_figures(into->gpus[i].figures, row->gpus[i].figures, GPU_FIGURES);
    }
}

void activity_put_figures(json_t *object, const activity_mean *figures, const char *const *names,
                          size_t count) {
    for (size_t i = 0; i < count; i++) {
        opt_real value = activity_value(figures[i]);
        value.value = round(value.value * 100) / 100;
        jsonx_set(object, names[i], jsonx_whole_or_real(value));
    }
}

json_t *activity_to_record(const activity_row *row) {
    json_t *record = journal_record("activity");
    json_t *gpus = json_array();
    jsonx_set_real(record, "t", row->end);
    jsonx_set_real(record, "seconds", row->seconds);
    activity_put_figures(record, row->cpu, activity_cpu_names, CPU_FIGURES);
    for (size_t i = 0; i < row->gpu_count; i++) {
        json_t *gpu = json_object();
        jsonx_set_int(gpu, "index", row->gpus[i].index);
        activity_put_figures(gpu, row->gpus[i].figures, activity_gpu_names, GPU_FIGURES);
        json_array_append_new(gpus, gpu);
    }
    jsonx_set(record, "gpus", gpus);
    return record;
}

bool activity_from_record(const json_t *record, activity_row *row) {
    *row = (activity_row){.end = jsonx_get_real(record, "t").value,
                          .seconds = jsonx_get_real(record, "seconds").value};
    if (!str_equal(jsonx_word(record, "e"), "activity") || !isfinite(row->end + row->seconds) ||
        row->seconds <= 0)
        return false;
    for (size_t i = 0; i < CPU_FIGURES; i++)
        activity_add(&row->cpu[i], jsonx_get_real(record, activity_cpu_names[i]), row->seconds);
    const json_t *gpus = json_object_get(record, "gpus");
    while (row->gpu_count < json_array_size(gpus) && row->gpu_count < ACTIVITY_MAX_GPUS) {
        const json_t *stored = json_array_get(gpus, row->gpu_count);
        activity_gpu *gpu = &row->gpus[row->gpu_count++];
        gpu->index = jsonx_get_int(stored, "index").value;
        for (size_t i = 0; i < GPU_FIGURES; i++)
            activity_add(&gpu->figures[i], jsonx_get_real(stored, activity_gpu_names[i]),
                         row->seconds);
    }
    return true;
}
