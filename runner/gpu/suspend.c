#include "gpu/suspend.h"

#include "base/str.h"
#include "os/proc.h"

#include <dlfcn.h>
#include <string.h>

enum { STATE_RUNNING, STATE_LOCKED, STATE_CHECKPOINTED, STATE_FAILED };

/* All four steps take 64 bytes of options, zero but for the time limit of the first. */
typedef union {
    unsigned timeout_ms;
    uint64_t words[8];
} step_options;

typedef int (*step_call)(int pid, step_options *);

static struct {
    int (*init)(unsigned flags);
    int (*error_text)(int code, const char **text);
    int (*state)(int pid, int *state);
    step_call lock, checkpoint, restore, unlock;
} cuda;

static bool bind_call(void *library, const char *name, void *slot) {
    void *address = dlsym(library, name);
    memcpy(slot, &address, sizeof address);
    return address != NULL;
}

static bool check(int code, const char *action, errinfo *err) {
    const char *text = NULL;
    if (code && cuda.error_text)
        cuda.error_text(code, &text);
    return !code || error_fail(err, "the driver could not %s (CUDA error %d%s%s)", action, code,
                               text ? ", " : "", text ? text : "");
}

bool gpu_suspend_open(errinfo *err) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return error_fail(err, "the CUDA driver's libcuda.so.1 cannot be loaded");
    bind_call(library, "cuGetErrorString", &cuda.error_text);
    if (!bind_call(library, "cuInit", &cuda.init) ||
        !bind_call(library, "cuCheckpointProcessGetState", &cuda.state) ||
        !bind_call(library, "cuCheckpointProcessLock", &cuda.lock) ||
        !bind_call(library, "cuCheckpointProcessCheckpoint", &cuda.checkpoint) ||
        !bind_call(library, "cuCheckpointProcessRestore", &cuda.restore) ||
        !bind_call(library, "cuCheckpointProcessUnlock", &cuda.unlock))
        return error_fail(err, "the NVIDIA driver is too old to move GPU memory out (570 can)");
    /* Restoring can fail under a mask that hides some GPUs. */
    unsetenv("CUDA_VISIBLE_DEVICES");
    return check(cuda.init(0), "start", err);
}

bool gpu_suspend_knows(pid_t pid) {
    int state = 0;
    return cuda.state(pid, &state) == 0;
}

static bool step(step_call call, pid_t pid, unsigned timeout_ms, const char *action, errinfo *err) {
    step_options options = {.words = {0}};
    options.timeout_ms = timeout_ms;
    return check(call(pid, &options), action, err);
}

bool gpu_suspend(pid_t pid, errinfo *err) {
    enum { LOCK_TIMEOUT_MS = 30000 };
    if (!step(cuda.lock, pid, LOCK_TIMEOUT_MS, "bring the trainer's GPU work to rest", err))
        return false;
    if (step(cuda.checkpoint, pid, 0, "move the trainer's GPU memory out", err))
        return true;
    gpu_suspend_undo(pid, NULL);
    return false;
}

bool gpu_suspend_undo(pid_t pid, errinfo *err) {
    int state = STATE_RUNNING;
    if (!check(cuda.state(pid, &state), "find the trainer", err))
        return false;
    if (state == STATE_FAILED)
        return error_fail(err, "the driver has lost the trainer's GPU state");
    if (state == STATE_CHECKPOINTED &&
        !step(cuda.restore, pid, 0, "move the trainer's GPU memory back", err))
        return false;
    return state == STATE_RUNNING || step(cuda.unlock, pid, 0, "let the trainer go on", err);
}

gpu_mappings gpu_mappings_parse(const char *maps) {
    gpu_mappings found = {0};
    AUTO_FREE char *lines = str_dup(maps);
    for (char *rest = lines; rest;) {
        char *line = strsep(&rest, "\n");
        found.uses_gpu |= strstr(line, " /dev/nvidia") || strstr(line, " /dev/kfd");
        if (!str_ends_with(line, " /dev/nvidia-uvm"))
            continue;
        uint64_t start = strtoull(line, &line, 16);
        found.unified_bytes += strtoull(line + 1, NULL, 16) - start;
    }
    return found;
}

gpu_mappings gpu_mappings_of(pid_t pid) {
    AUTO_BUFFER maps = {0};
    proc_read_file(pid, "maps", 64 << 20, &maps);
    return gpu_mappings_parse(buffer_text(&maps));
}

bool gpu_mappings_show_managed_memory(gpu_mappings mappings, size_t gpu_count) {
    /* A context maps this much for itself, and the smallest managed allocation as much again. */
    const uint64_t per_context = 2 << 20;
    return mappings.unified_bytes > per_context * (gpu_count ? gpu_count : 1);
}
