#include "keeper/gpu_meter.h"

#include "base/str.h"
#include "gpu/sample.h"
#include "gpu/survey.h"
#include "gpu/vendor.h"
#include "os/proc.h"

#include <stdio.h>
#include <unistd.h>

enum { PROCESS_LIMIT = 256 };

struct metered_gpu {
    const gpu_device *card;   /* has the sensors */
    const gpu_device *device; /* the card, or the program's first instance or partition of it */
    bool is_part;             /* the program has only some of the card */
    bool is_shared;
    size_t strangers; /* processes on it that the program's tree did not show last time */
    size_t excused;   /* how many of those may be the program's under another number */
};

static bool is_own(const gpu_meter *meter, const gpu_process *process) {
    for (size_t i = 0; i < meter->root_count; i++)
        if (process->pid == meter->roots[i] || gpu_process_descends_from(process, meter->roots[i]))
            return true;
    return false;
}

static size_t count_own_driver_users(const gpu_meter *meter, const gpu_device *device) {
    AUTO_PROC_LIST all = proc_list_all();
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++) {
        gpu_process process = {.pid = all.items[i].pid};
        gpu_process_identify(&process);
        count += process.pid != getpid() && is_own(meter, &process) &&
                 proc_has_open(process.pid, gpu_vendor_of(device->vendor)->control_device);
    }
    return count;
}

/* In a container the driver may give the host's pids. Unless one on the card is known to be the
 * program's, the card is shared only if it has more processes than the program can account for.
 * One that has just ended is still listed for a moment, so a stranger must be seen twice. */
static void read_company(const gpu_meter *meter, metered_gpu *gpu, energy_reading *reading) {
    gpu_process found[PROCESS_LIMIT];
    size_t count = gpu_sample_processes(gpu->device, found, PROCESS_LIMIT);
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
        gpu->excused = count_own_driver_users(meter, gpu->device);
    bool company = strangers > gpu->excused;
    reading->shared = gpu->is_part || (company && gpu->strangers > gpu->excused);
    gpu->is_shared = reading->shared;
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
    gpu_sample sample = gpu_sample_read(gpu->card, thorough ? GPU_SAMPLE_ALL : GPU_SAMPLE_POWER);
    if (thorough && gpu->device != gpu->card)
        sample.memory_used = gpu_sample_read(gpu->device, GPU_SAMPLE_MEMORY).memory_used;
    *reading = (energy_reading){.joules = scaled(sample.energy_mj, 1e3),
                                .watts = sample.watts,
                                .load = scaled(sample.utilization, 1),
                                .memory_bytes = scaled(sample.memory_used, 1),
                                .celsius = scaled(sample.celsius, 1)};
    if (thorough)
        read_company(meter, gpu, reading);
}

energy_scope gpu_meter_bare_scope(void) {
    return (energy_scope){.sysfs = "/sys"};
}

static bool has_whole_board(const gpu_snapshot *snapshot, const gpu_list *own, int board) {
    for (size_t i = 0; i < snapshot->device_count; i++)
        if (snapshot->devices[i].board == board && !gpu_list_has(own, i))
            return false;
    return true;
}

static void add_gpu(gpu_meter *meter, const gpu_list *own, const gpu_device *device) {
    energy_gpus *gpus = &meter->scope.gpus;
    const gpu_vendor *vendor = gpu_vendor_of(device->vendor);
    const gpu_device *card = gpu_card(&meter->snapshot, device->board);
    for (size_t i = 0; i < gpus->count; i++)
        if (meter->gpus[i].card == card)
            return;
    /* Asking a card that hangs would hang this process too. */
    if (!card || card->health == GPU_HANGING) {
        gpus->trouble = "a GPU does not answer";
        gpus->trouble_source = vendor->sensor_source;
        return;
    }
    meter->gpus[gpus->count] =
        (metered_gpu){.card = card,
                      .device = device,
                      .is_part = !has_whole_board(&meter->snapshot, own, device->board)};
    energy_gpu *described = &meter->described[gpus->count++];
    *described = (energy_gpu){.source = vendor->sensor_source, .includes_cpu = card->is_integrated};
    snprintf(described->name, sizeof described->name, "%s%d", vendor->sensor_prefix, card->index);
    STR_COPY(described->model, card->name);
}

void gpu_meter_open(gpu_meter *meter, const gpu_masks *masks) {
    *meter = (gpu_meter){.scope = gpu_meter_bare_scope()};
    AUTO_MASKS inherited = gpu_masks_inherited();
    masks = masks ? masks : &inherited;
    if (gpu_masks_hide_all(masks))
        return;
    meter->snapshot = gpu_survey_now((gpu_question){.asks = GPU_ASK_SENSORS});
    const gpu_snapshot *snapshot = &meter->snapshot;
    gpu_list own = gpu_mask_visible(snapshot, masks);
    meter->gpus = mem_alloc(own.count, sizeof *meter->gpus);
    meter->described = mem_alloc(own.count, sizeof *meter->described);
    energy_gpus *gpus = &meter->scope.gpus;
    *gpus = (energy_gpus){.items = meter->described,
                          .read = read_gpu,
                          .context = meter,
                          .trouble_source = gpu_vendor_of(0)->sensor_source};
    if (snapshot->driver == GPU_DRIVER_BROKEN)
        gpus->trouble = snapshot->trouble;
    else if (snapshot->driver == GPU_DRIVER_ABSENT)
        gpus->trouble = "this machine has no GPU";
    for (size_t i = 0; i < own.count; i++)
        add_gpu(meter, &own, &snapshot->devices[own.at[i]]);
    size_t boards = 0;
    for (size_t i = 0; i < snapshot->device_count; i++)
        boards += !snapshot->devices[i].is_instance &&
                  snapshot->devices[i].board == snapshot->devices[i].index;
    gpus->there_are_others = gpus->count < boards;
}

void gpu_meter_add_root(gpu_meter *meter, pid_t pid) {
    for (size_t i = 0; i < meter->root_count; i++)
        if (meter->roots[i] == pid)
            return;
    *ARRAY_ADD(meter->roots, meter->root_count) = pid;
}

const gpu_device *gpu_meter_card(const gpu_meter *meter, size_t position, bool *is_shared) {
    *is_shared = meter->gpus[position].is_shared;
    return meter->gpus[position].card;
}

void gpu_meter_free(gpu_meter *meter) {
    gpu_snapshot_free(&meter->snapshot);
    free(meter->described);
    free(meter->gpus);
    free(meter->roots);
    *meter = (gpu_meter){0};
}
