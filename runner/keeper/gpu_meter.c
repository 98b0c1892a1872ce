#include "keeper/gpu_meter.h"

#include "base/str.h"
#include "gpu/mask.h"
#include "gpu/sample.h"
#include "gpu/survey.h"
#include "os/proc.h"

#include <unistd.h>

enum { PROCESS_LIMIT = 256 };

struct metered_gpu {
    const gpu_device *card;   /* has the sensors */
    const gpu_device *device; /* the card, or the program's MIG instance of it */
    size_t strangers;         /* processes on it that the program's tree did not show last time */
    size_t excused;           /* how many of those may be the program's under another number */
};

static bool is_own(const gpu_meter *meter, const gpu_process *process) {
    for (size_t i = 0; i < meter->root_count; i++)
        if (process->pid == meter->roots[i] || gpu_process_descends_from(process, meter->roots[i]))
            return true;
    return false;
}

static size_t count_own_driver_users(const gpu_meter *meter) {
    AUTO_PROC_LIST all = proc_list_all();
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++) {
        gpu_process process = {.pid = all.items[i].pid};
        gpu_process_identify(&process);
        count += process.pid != getpid() && is_own(meter, &process) &&
                 proc_has_open(process.pid, "/dev/nvidiactl");
    }
    return count;
}

/* In a container the driver may give the host's pids. Unless one on the card is known to be the
 * program's, the card is shared only if it has more processes than the program can account for.
 * One that has just ended is still listed for a moment, so a stranger must be seen twice. */
static void read_company(const gpu_meter *meter, metered_gpu *gpu, energy_reading *reading) {
    gpu_process found[PROCESS_LIMIT];
    size_t count = gpu_sample_processes(gpu->device->uuid, found, PROCESS_LIMIT);
    size_t strangers = count;
    opt_real own_bytes = {0};
    for (size_t i = 0; i < count; i++) {
        if (is_own(meter, &found[i])) {
            strangers--;
            energy_add(&own_bytes,
                       (opt_real){found[i].memory.known, (double)found[i].memory.value});
        }
    }
    if (strangers < count)
        gpu->excused = 0;
    else if (strangers > gpu->strangers)
        gpu->excused = count_own_driver_users(meter);
    bool company = strangers > gpu->excused;
    reading->shared = gpu->device->is_instance || (company && gpu->strangers > gpu->excused);
    gpu->strangers = strangers;
    if (company)
        reading->memory_bytes = own_bytes;
}

static opt_real scaled(opt_int number, double per_unit) {
    return number.known ? known_real((double)number.value / per_unit) : (opt_real){0};
}

static void read_gpu(void *context, size_t position, bool thorough, energy_reading *reading) {
    const gpu_meter *meter = context;
    metered_gpu *gpu = &meter->gpus[position];
    gpu_sample sample =
        gpu_sample_read(gpu->card->uuid, thorough ? GPU_SAMPLE_ALL : GPU_SAMPLE_POWER);
    if (thorough && gpu->device->is_instance)
        sample.memory_used = gpu_sample_read(gpu->device->uuid, GPU_SAMPLE_MEMORY).memory_used;
    *reading = (energy_reading){.joules = scaled(sample.energy_mj, 1e3),
                                .watts = sample.watts,
                                .load = scaled(sample.utilization, 1),
                                .memory_bytes = scaled(sample.memory_used, 1),
                                .celsius = scaled(sample.celsius, 1)};
    if (thorough)
        read_company(meter, gpu, reading);
}

static const char *variable(const strvec *env, const char *name) {
    const char *value = env ? strvec_lookup(env, name) : NULL;
    return value ? value : getenv(name);
}

energy_scope gpu_meter_bare_scope(const char *mask, const strvec *env) {
    const char *hip = variable(env, "HIP_VISIBLE_DEVICES");
    const char *cuda = mask ? mask : variable(env, "CUDA_VISIBLE_DEVICES");
    return (energy_scope){.sysfs = "/sys",
                          .rocr_mask = variable(env, "ROCR_VISIBLE_DEVICES"),
                          .hip_mask = hip ? hip : cuda};
}

static void add_gpu(gpu_meter *meter, const gpu_device *device) {
    energy_gpus *gpus = &meter->scope.nvidia;
    const gpu_device *card = gpu_card(&meter->snapshot, device->index);
    for (size_t i = 0; i < gpus->count; i++)
        if (meter->gpus[i].card == card)
            return;
    /* Asking a card that hangs would hang this process too. */
    if (!card || card->health == GPU_HANGING) {
        gpus->trouble = "a GPU does not answer";
        return;
    }
    meter->gpus[gpus->count] = (metered_gpu){.card = card, .device = device};
    meter->described[gpus->count].index = card->index;
    STR_COPY(meter->described[gpus->count].model, card->name);
    gpus->count++;
}

void gpu_meter_open(gpu_meter *meter, const char *mask, const strvec *env) {
    *meter = (gpu_meter){.scope = gpu_meter_bare_scope(mask, env)};
    AUTO_FREE char *visible = mask ? str_dup(mask) : gpu_mask_inherited();
    if (str_equal(visible, ""))
        return;
    meter->snapshot = gpu_survey_now((gpu_question){0});
    const gpu_snapshot *snapshot = &meter->snapshot;
    gpu_list own = gpu_mask_visible(snapshot, visible);
    meter->gpus = mem_alloc(own.count, sizeof *meter->gpus);
    meter->described = mem_alloc(own.count, sizeof *meter->described);
    energy_gpus *gpus = &meter->scope.nvidia;
    *gpus = (energy_gpus){.items = meter->described, .read = read_gpu, .context = meter};
    if (snapshot->driver == GPU_DRIVER_BROKEN)
        gpus->trouble = snapshot->trouble;
    else if (snapshot->driver == GPU_DRIVER_ABSENT)
        gpus->trouble = "this machine has no NVIDIA GPU";
    for (size_t i = 0; i < own.count && snapshot->driver == GPU_DRIVER_OK; i++)
        add_gpu(meter, &snapshot->devices[own.at[i]]);
    gpus->there_are_others = gpus->count < snapshot->card_count;
}

void gpu_meter_add_root(gpu_meter *meter, pid_t pid) {
    *ARRAY_ADD(meter->roots, meter->root_count) = pid;
}

void gpu_meter_free(gpu_meter *meter) {
    gpu_snapshot_free(&meter->snapshot);
    free(meter->described);
    free(meter->gpus);
    free(meter->roots);
    *meter = (gpu_meter){0};
}
