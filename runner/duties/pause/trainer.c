#include "duties/pause/trainer.h"

#include "base/str.h"
#include "gpu/survey.h"
#include "gpu/suspend.h"
#include "gpu/vendor.h"
#include "os/clock.h"
#include "os/headroom.h"
#include "os/targets.h"
#include "queue/queue.h"
#include "run/containers.h"

#include <signal.h>
#include <unistd.h>

static bool is_the_same(const proc_ref *ref, const proc_info *process) {
    return ref->pid == process->pid && ref->start == process->start;
}

static bool is_rank(const node_report *node, const proc_info *process) {
    for (size_t i = 0; i < node->rank_count; i++)
        if (is_the_same(&node->ranks[i].process, process))
            return true;
    return false;
}

static bool founds_the_trainer(const void *context, const proc_info *process) {
    const node_report *node = context;
    if (is_rank(node, process))
        return true;
    /* The keeper adopts whatever the ranks leave behind. */
    return process->parent == node->keeper.pid && proc_probe(&node->keeper) == PROC_ALIVE;
}

proc_list trainer_processes(const supervisor *sup) {
    AUTO_CONTAINERS containers = containers_of_attempt(supervisor_run(sup));
    return supervisor_report(sup)->node_count
               ? containers_collect_family(&containers, founds_the_trainer,
                                           &supervisor_report(sup)->nodes[0])
               : (proc_list){0};
}

bool trainer_includes(const proc_list *processes, pid_t pid) {
    for (size_t i = 0; i < processes->count; i++)
        if (processes->items[i].pid == pid)
            return true;
    return false;
}

static bool leads_a_rank(const supervisor *sup, const proc_info *process) {
    const node_report *node = &supervisor_report(sup)->nodes[0];
    AUTO_CONTAINERS containers = containers_of_attempt(supervisor_run(sup));
    /* Until its container is found, a client shows nothing: it catches every signal. */
    for (size_t i = 0; i < containers.count; i++)
        if (containers.items[i].client.pid == process->pid)
            return false;
    for (size_t i = 0; i < node->rank_count; i++)
        if (containers_stand_for(&containers, process, &node->ranks[i].process))
            return true;
    return is_rank(node, process);
}

bool trainer_hears_save(const supervisor *sup) {
    int signal_number = (int)settings_integer(supervisor_resolved(sup), "checkpoint.signal").value;
    AUTO_PROC_LIST processes = trainer_processes(sup);
    AUTO_PROC_LIST targets = {0};
    for (size_t i = 0; i < processes.count; i++)
        if (leads_a_rank(sup, &processes.items[i]))
            targets_for_save(&processes, &processes.items[i], signal_number, &targets);
    return targets.count > 0;
}

bool trainer_hears_stop(const supervisor *sup) {
    int signal_number = (int)settings_integer(supervisor_resolved(sup), "trainer.stopSignal").value;
    AUTO_PROC_LIST processes = trainer_processes(sup);
    AUTO_PROC_LIST targets = {0};
    for (size_t i = 0; i < processes.count; i++)
        if (leads_a_rank(sup, &processes.items[i]))
            targets_for_stop(&processes, &processes.items[i], signal_number, &targets);
    for (size_t i = 0; i < targets.count; i++)
        if (targets_handles(&targets.items[i], signal_number))
            return true;
    return false;
}

/* Returns whether any was not stopped before. */
static bool signal_all(const supervisor *sup, int signal_number) {
    AUTO_PROC_LIST processes = trainer_processes(sup);
    bool any_ran = false;
    for (size_t i = 0; i < processes.count; i++) {
        proc_ref process = proc_ref_of(&processes.items[i]);
        any_ran |= proc_signal(&process, signal_number) && processes.items[i].state != 'T';
    }
    return any_ran;
}

void trainer_freeze(const supervisor *sup) {
    /* One that still runs can start another. One deep in a system call stops when it returns. */
    for (int round = 0; round < 20 && signal_all(sup, SIGSTOP); round++)
        clock_sleep(0.002);
}

void trainer_thaw(const supervisor *sup) {
    signal_all(sup, SIGCONT);
}

typedef struct {
    pid_t pid;
    size_t count;  /* of the trainer's processes that use a GPU */
    int64_t bytes; /* theirs or, if that cannot be told, all that is in use on its GPUs */
    bool idle;
} gpu_use;

static bool was_given(const supervisor *sup, const gpu_device *device) {
    const placement_node *node = &supervisor_state(sup)->where.nodes[0];
    for (size_t i = 0; i < node->gpu_count; i++)
        if (str_equal(node->gpus[i].uuid, device->uuid))
            return true;
    return !node->gpu_count; /* a scheduler chose them */
}

static gpu_use ask_driver(const supervisor *sup, const proc_list *processes) {
    AUTO_SNAPSHOT snapshot = gpu_survey_now((gpu_question){0});
    gpu_use use = {.idle = snapshot.driver == GPU_DRIVER_OK};
    int64_t in_all = 0;
    for (size_t i = 0; i < snapshot.device_count; i++)
        if (was_given(sup, &snapshot.devices[i])) {
            in_all += snapshot.devices[i].memory_used.value;
            use.idle &= !gpu_memory_is_occupied(&snapshot.devices[i]);
        }
    for (size_t i = 0; i < snapshot.process_count; i++) {
        const gpu_process *process = &snapshot.processes[i];
        bool own = trainer_includes(processes, process->pid);
        use.idle &= !own && !(gpu_process_computes(process) &&
                              was_given(sup, &snapshot.devices[process->device]));
        if (own) {
            use.count += process->pid != use.pid;
            use.pid = process->pid;
            use.bytes += process->memory.value;
        }
    }
    use.bytes = use.bytes ? use.bytes : in_all;
    return use;
}

/* In a container NVML may report the host's process numbers, which match none of the trainer's. */
static void ask_cuda(const proc_list *processes, gpu_use *use) {
    for (size_t i = 0; i < processes->count; i++) {
        pid_t pid = processes->items[i].pid;
        if ((processes->count == 1 || !proc_is_shell(pid)) && gpu_suspend_knows(pid)) {
            use->count++;
            use->pid = pid;
        }
    }
}

/* The ticket is posted before the others are read, so two pauses cannot count on the same bytes. */
static queue_entry *claim_host_memory(const char *run_id, int64_t bytes, errinfo *err) {
    ticket claim = {.pid = getpid(), .arrived = clock_steady(), .host_memory = bytes};
    STR_COPY(claim.run, run_id);
    AUTO_TICKETS others = {0};
    queue_entry *entry = queue_post(&claim, err);
    bool ok = entry && queue_read_others(entry, &others, err);
    int64_t promised = 0;
    for (size_t i = 0; i < others.count; i++)
        promised += others.items[i].host_memory;
    opt_int room = headroom_bytes("");
    if (ok && room.known && bytes + bytes / 8 > room.value - promised)
        ok = error_fail(err, "its %s of GPU memory would not fit into the %s of free host memory%s",
                        units_bytes(bytes).text, units_bytes(room.value).text,
                        promised ? " beside other pauses under way" : "");
    if (!ok)
        queue_withdraw(&entry);
    return entry;
}

static bool move_out(const supervisor *sup, const proc_list *processes, gpu_use *use,
                     errinfo *err) {
    if (supervisor_report(sup)->nodes[0].rank_count > 1)
        return error_fail(err, "the driver cannot safely suspend several ranks");
    const gpu_vendor *vendor = gpu_vendor_of(supervisor_state(sup)->where.nodes[0].vendor);
    if (!vendor->has_cuda)
        return error_fail(err, "%s's driver cannot move GPU memory out", vendor->name);
    if (!gpu_suspend_open(err))
        return false;
    if (!use->count)
        ask_cuda(processes, use);
    if (!use->count)
        return use->idle || error_fail(err, "the process that uses its GPU cannot be found");
    if (use->count > 1)
        return error_fail(err, "the driver cannot safely suspend several GPU processes");
    if (gpu_mappings_show_managed_memory(gpu_mappings_of(use->pid),
                                         supervisor_state(sup)->where.nodes[0].gpu_count))
        return error_fail(err, "the driver cannot move the managed memory that it uses");
    AUTO(queue_withdraw) queue_entry *claim =
        claim_host_memory(supervisor_run(sup)->id, use->bytes, err);
    return claim && gpu_suspend(use->pid, err);
}

json_t *trainer_move_out(void *move) {
    const supervisor *sup = ((const trainer_move *)move)->sup;
    AUTO_PROC_LIST processes = trainer_processes(sup);
    gpu_use use = ask_driver(sup, &processes);
    json_t *result = json_object();
    errinfo err;
    if (!move_out(sup, &processes, &use, &err)) {
        jsonx_set_text(result, "refusal", err.text);
        jsonx_set(result, "idle", json_boolean(use.idle && !use.count));
    } else if (use.count) {
        jsonx_set_int(result, "pid", use.pid);
        jsonx_set_int(result, "bytes", use.bytes);
    }
    return result;
}

static bool move_back(const trainer_move *move, errinfo *err) {
    if (!gpu_suspend_open(err))
        return !move->suspended; /* then nothing can have been moved out either */
    AUTO_PROC_LIST processes = trainer_processes(move->sup);
    for (size_t i = 0; i < processes.count; i++) {
        pid_t pid = processes.items[i].pid;
        if ((move->suspended ? pid == move->suspended : gpu_suspend_knows(pid)) &&
            !gpu_suspend_undo(pid, err))
            return false;
    }
    return true;
}

json_t *trainer_move_back(void *move) {
    json_t *result = json_object();
    errinfo err;
    if (!move_back(move, &err))
        jsonx_set_text(result, "refusal", err.text);
    return result;
}
