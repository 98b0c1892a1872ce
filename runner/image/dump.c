/* Takes the trainer off its GPU, stops it and has CRIU dump it. All pids are its namespace's. */
#include "base/units.h"
#include "gpu/suspend.h"
#include "helpers/observer/record.h"
#include "image/internal.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/family.h"
#include "os/headroom.h"

#include <signal.h>
#include <string.h>

enum { SPARE_BYTES = 16 << 20, LINE_LIMIT = 4096, ENVIRONMENT_LIMIT = 8 << 20 };
/* A process may be in the middle of passing a descriptor or of a short connection. */
enum { TRIES = 4, STOP_PATIENCE_SECONDS = 10, GPU_TRIES = 60 };

static bool is_child_of_init(const void *unused, const proc_info *process) {
    (void)unused;
    return process->parent == 1;
}

static proc_list trainer_now(void) {
    return family_collect(is_child_of_init, NULL);
}

static bool has_gpus(const image_order *order) {
    return order->spec->where.nodes[0].gpu_count > 0;
}

/* Forked workers have let go of the driver, and a shell never had it. */
static bool is_on_gpu(const proc_info *process) {
    return !proc_is_shell(process->pid) &&
           (!process->is_copy || gpu_mappings_of(process->pid).uses_gpu) &&
           gpu_suspend_knows(process->pid);
}

/* The driver's state of a forked process that is off its GPU shows only by asking. */
static bool move_all_back(errinfo *err) {
    AUTO_PROC_LIST trainer = trainer_now();
    for (size_t i = 0; i < trainer.count; i++) {
        pid_t pid = trainer.items[i].pid;
        if (!proc_is_shell(pid) && gpu_suspend_knows(pid) && !gpu_suspend_undo(pid, err))
            return false;
    }
    return true;
}

static void thaw(void) {
    AUTO_PROC_LIST trainer = trainer_now();
    deleted_hide(&trainer, &(stand_ins){0});
    for (size_t i = 0; i < trainer.count; i++)
        kill(trainer.items[i].pid, SIGCONT);
}

void dump_release(const image_order *order) {
    thaw();
    if (!has_gpus(order) || !gpu_suspend_open(NULL))
        return;
    for (int tries = 1; !move_all_back(NULL); tries++) {
        if (tries == GPU_TRIES) {
            kill(-1, SIGKILL);
            return;
        }
        clock_sleep(1);
    }
}

static bool check_room(const saving *s, int64_t bytes, errinfo *err) {
    int64_t room = disk_free_bytes(s->order->spec->checkpoint_dir);
    return room < 0 || room >= bytes + SPARE_BYTES ||
           error_fail(err, "the disk has no room for an image of %s: %s has %s free",
                      units_bytes(bytes).text, s->order->spec->checkpoint_dir,
                      units_bytes(room).text);
}

static bool leave_gpu(saving *s, const proc_list *trainer, errinfo *err) {
    errinfo no_driver;
    bool has_driver = gpu_suspend_open(&no_driver);
    pid_t user = 0;
    for (const proc_info *p = trainer->items; p < trainer->items + trainer->count; p++) {
        if (!has_driver && gpu_mappings_of(p->pid).uses_gpu)
            return error_fail(err, "%s", no_driver.text);
        if (!has_driver || !is_on_gpu(p))
            continue;
        if (user)
            return error_fail(err, "several of its processes use the GPU, as ranks with NCCL do, "
                                   "and the driver can save only one");
        user = p->pid;
    }
    if (!user)
        return true;
    if (gpu_mappings_show_managed_memory(gpu_mappings_of(user),
                                         s->order->spec->where.nodes[0].gpu_count))
        return error_fail(err, "it uses managed GPU memory, which the driver cannot save");
    opt_int room = headroom_bytes("");
    if (room.known && s->gpu_bytes + s->gpu_bytes / 8 > room.value)
        return error_fail(err, "its %s of GPU memory would not fit into the %s of free host memory",
                          units_bytes(s->gpu_bytes).text, units_bytes(room.value).text);
    jsonx_set_int(s->manifest, "gpu", user);
    return check_room(s, inspect_size(trainer) + s->gpu_bytes, err) &&
           gpu_suspend_undo(user, err) && gpu_suspend(user, err);
}

static bool threads_are_stopped(pid_t pid) {
    AUTO_FREE char *folder = str_format("/proc/%d/task", pid);
    AUTO_STRVEC threads = {0};
    file_list(folder, &threads, NULL);
    for (size_t i = 0; i < threads.count; i++) {
        AUTO_FREE char *path = str_format("%s/%s/stat", folder, threads.items[i]);
        AUTO_FREE char *text = file_read_word(path);
        const char *name_end = text ? strrchr(text, ')') : NULL;
        if (name_end && !str_starts_with(name_end, ") T") && !str_starts_with(name_end, ") Z"))
            return false;
    }
    return true;
}

/* Children last, so that a parent which waits for its child's exec gets that. */
static bool freeze(proc_list *trainer, errinfo *err) {
    double deadline = clock_steady() + STOP_PATIENCE_SECONDS;
    for (size_t calm = 0;; clock_sleep(0.001)) {
        proc_list_free(trainer);
        *trainer = trainer_now();
        const proc_info *restless = NULL;
        for (const proc_info *p = trainer->items; p < trainer->items + trainer->count; p++) {
            if (threads_are_stopped(p->pid))
                continue;
            restless = p;
            if (p->parent == 1 || threads_are_stopped(p->parent))
                kill(p->pid, SIGSTOP);
        }
        calm = restless ? 0 : calm + 1;
        if (calm == 2)
            return true;
        if (restless && clock_steady() > deadline)
            return error_fail(err, "its process %s does not come to rest", restless->name);
    }
}

static bool find_root(const proc_list *trainer, pid_t *root, errinfo *err) {
    const proc_info *first = NULL;
    for (const proc_info *p = trainer->items; p < trainer->items + trainer->count; p++) {
        if (p->parent == 1 && first)
            return error_fail(err, "its process %s has outlived its parent, as a daemon does",
                              (p->start > first->start ? p : first)->name);
        first = p->parent == 1 ? p : first;
    }
    *root = first ? first->pid : 0;
    return first || error_fail(err, "it has ended");
}

static void describe_log(saving *s) {
    AUTO_BUFFER tail = {0};
    s->log_length = file_size("/proc/1/fd/1");
    int64_t start = s->log_length > LINE_LIMIT ? s->log_length - LINE_LIMIT : 0;
    file_read_range("/proc/1/fd/1", start, (size_t)(s->log_length - start), &tail, NULL);
    size_t kept = tail.length;
    while (kept && tail.data[kept - 1] != '\n' && tail.data[kept - 1] != '\0')
        kept--;
    jsonx_set_int(s->manifest, "log", start + (int64_t)kept);
    jsonx_set_text(s->manifest, "line", buffer_text(&tail) + kept);
}

static void describe_observer(saving *s, pid_t root) {
    AUTO_BUFFER variables = {0};
    proc_read_file(root, "environ", ENVIRONMENT_LIMIT, &variables);
    for (size_t at = 0; at < variables.length; at += strlen(variables.data + at) + 1)
        if (str_starts_with(variables.data + at, OBSERVER_VARIABLE "="))
            jsonx_set_text(s->manifest, "observer", variables.data + at + sizeof OBSERVER_VARIABLE);
}

static bool run_criu(const saving *s, pid_t root, errinfo *err) {
    AUTO_STRVEC words = {0};
    AUTO_STRVEC outputs = {0};
    strvec_split(&words, "--leave-running --cpu-cap=fpu,ins --ghost-limit=4000M", " ");
    strvec_addf(&words, "--tree=%d", root);
    jsonx_get_texts(s->manifest, "outputs", &outputs);
    for (size_t i = 0; i < outputs.count; i++)
        if (outputs.items[i][0] != '/')
            strvec_addf(&words, "--external=%s", outputs.items[i]);
    /* CRIU 4.1 cannot dump a network socket on Linux 6.16 and later. */
    return criu_dump(s->draft, &words, s->turn, err) ||
           (strstr(jsonx_word(s->manifest, "makeup"), IMAGE_PORT) &&
            error_wrap(err, "it has a network port open"));
}

static bool dump_stopped(saving *s, const proc_list *trainer, errinfo *err) {
    pid_t root = 0;
    stand_ins held = {0};
    jsonx_set_real(s->manifest, "rested", clock_now());
    if (!find_root(trainer, &root, err) || !inspect_trainer(trainer, s->manifest, err))
        return false;
    s->size = inspect_size(trainer);
    jsonx_set_int(s->manifest, "root", root);
    describe_log(s);
    describe_observer(s, root);
    AUTO_STRVEC logs = {0};
    strvec_add(&logs, s->order->observed_log);
    observe_refresh(&s->seen, s->order->spec->attempt, &logs);
    files_add_own(s->manifest, &s->seen);
    bool dumped = check_room(s, s->size + files_size(s->manifest), err) &&
                  disk_make_dir(s->draft, DISK_PRIVATE_DIR, err) &&
                  deleted_show(trainer, s->manifest, &held, err) && run_criu(s, root, err) &&
                  files_copy(s->manifest, s->draft, err);
    jsonx_set_real(s->manifest, "time", clock_now());
    jsonx_set_real(s->manifest, "steady", clock_steady());
    deleted_hide(trainer, &held);
    return dumped;
}

bool dump_trainer(saving *s, errinfo *err) {
    thaw();
    AUTO_PROC_LIST trainer = trainer_now();
    if (has_gpus(s->order) && !leave_gpu(s, &trainer, err))
        return false;
    for (int tries = 1;; tries++) {
        double began = clock_steady();
        disk_remove_tree(s->draft, NULL);
        if (freeze(&trainer, err) && dump_stopped(s, &trainer, err))
            return true;
        if (tries == TRIES || clock_steady() > began + STOP_PATIENCE_SECONDS)
            return false;
        thaw();
        clock_sleep(0.1 * tries);
    }
}
