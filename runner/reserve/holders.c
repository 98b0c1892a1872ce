#include "reserve/holders.h"

#include "base/str.h"
#include "config/encoding.h"
#include "gpu/choose.h"
#include "gpu/topo_text.h"
#include "os/file.h"
#include "queue/queue.h"
#include "reserve/faults.h"
#include "reserve/grant.h"

#include <unistd.h>

static void add_runs(gpu_census *census, size_t device) {
    for (size_t i = 0; i < census->tickets.count; i++) {
        const ticket *t = &census->tickets.items[i];
        if (strvec_contains(&t->held, census->snapshot.devices[device].uuid))
            *ARRAY_ADD(census->holders, census->holder_count) =
                (gpu_holder){.device = device, .run = t};
    }
}

static void add_process(gpu_census *census, const gpu_process *process) {
    const ticket *owner = grant_owner_of(&census->snapshot, &census->tickets, process);
    gpu_holder *holder = NULL;
    for (size_t i = 0; owner && i < census->holder_count; i++)
        if (census->holders[i].run == owner && census->holders[i].device == process->device)
            holder = &census->holders[i];
    if (!holder) {
        holder = ARRAY_ADD(census->holders, census->holder_count);
        holder->device = process->device;
    }
    if (!holder->process || process->memory.value > holder->process->memory.value)
        holder->process = process;
    if (process->memory.known &&
        !__builtin_add_overflow(holder->memory.value, process->memory.value, &holder->memory.value))
        holder->memory.known = true;
}

gpu_census census_take(gpu_question question) {
    gpu_census census = {.snapshot = gpu_survey_now(question)};
    const gpu_snapshot *snapshot = &census.snapshot;
    errinfo err;
    faults_mark(&census.snapshot);
    if (snapshot->device_count && !queue_read(&census.tickets, &err))
        census.queue_trouble = str_dup(err.text);
    for (size_t i = 0; i < snapshot->device_count; i++)
        add_runs(&census, i);
    for (size_t i = 0; i < snapshot->process_count; i++) {
        const gpu_process *process = &snapshot->processes[i];
        if (gpu_process_computes(process) ||
            gpu_memory_is_occupied(&snapshot->devices[process->device]))
            add_process(&census, process);
    }
    for (size_t i = 0; i < census.tickets.count; i++)
        if (ticket_is_waiting(&census.tickets.items[i]) || census.tickets.items[i].held.count)
            *ARRAY_ADD(census.waiters, census.waiter_count) = &census.tickets.items[i];
    census.waiter_count = ticket_sort_by_turn(census.waiters, census.waiter_count);
    return census;
}

bool census_from_file(const char *path, gpu_census *census, errinfo *err) {
    AUTO_BUFFER bytes = {0};
    AUTO_BUFFER text = {0};
    bool piped = str_equal(path, "-");
    const char *name = piped ? "stdin" : path;
    if (piped ? !file_read_fd(STDIN_FILENO, name, GPU_TOPO_TEXT_LIMIT, &bytes, err)
              : !file_read(path, GPU_TOPO_TEXT_LIMIT, &bytes, err))
        return error_as_usage(err);
    return encoding_decode(name, buffer_text(&bytes), bytes.length, &text, err) &&
           (gpu_topo_parse(buffer_text(&text), &census->snapshot, err) ||
            error_wrap(err, "%s", name));
}

void census_free(gpu_census *census) {
    gpu_snapshot_free(&census->snapshot);
    ticket_list_free(&census->tickets);
    free(census->queue_trouble);
    free(census->holders);
    free(census->waiters);
    *census = (gpu_census){0};
}

const char *census_state(const gpu_census *census, size_t device) {
    const gpu_device *gpu = &census->snapshot.devices[device];
    if (gpu->health != GPU_HEALTHY)
        return gpu_health_name(gpu->health);
    const char *state = gpu_memory_is_occupied(gpu) ? "busy" : "free";
    bool sliced = false;
    for (size_t i = 0; i < census->holder_count; i++) {
        const gpu_holder *holder = &census->holders[i];
        if (holder->device != device)
            continue;
        /* Runs come first in the list. Beside one, a process that /proc does not show may be its
         * own. */
        if (holder->run
                ? !holder->run->slice
                : gpu_process_computes(holder->process) && (holder->process->visible || !sliced))
            return "busy";
        sliced |= holder->run != NULL;
    }
    return sliced ? "shared" : state;
}

bool census_pick(const gpu_census *census, size_t count, gpu_list *picked, errinfo *err) {
    const gpu_snapshot *snapshot = &census->snapshot;
    AUTO_MASKS masks = gpu_masks_inherited();
    gpu_list all = gpu_mask_visible(snapshot, snapshot->is_saved ? NULL : &masks);
    gpu_list visible = gpu_list_of_one_vendor(snapshot, &all);
    gpu_list available = {0};
    gpu_list sound = {0};
    for (size_t i = 0; i < visible.count; i++) {
        const gpu_device *device = &snapshot->devices[visible.at[i]];
        if (!str_equal(census_state(census, visible.at[i]), "free"))
            continue;
        gpu_list_add(&available, visible.at[i]);
        if (!gpu_is_suspect(device) && !device->is_integrated)
            gpu_list_add(&sound, visible.at[i]);
    }
    if (gpu_choose(snapshot, &sound, (gpu_wish){.count = count}, picked) ||
        gpu_choose(snapshot, &available, (gpu_wish){.count = count}, picked))
        return true;
    if (count > visible.count)
        return error_fail(err, "cannot pick %zu out of %zu GPUs", count, visible.count);
    return error_fail(err, "cannot pick %zu GPU%s: %zu of %zu are free%s", count,
                      count == 1 ? "" : "s", available.count, visible.count,
                      count <= available.count ? ", but a MIG instance can only be used alone"
                                               : "");
}
