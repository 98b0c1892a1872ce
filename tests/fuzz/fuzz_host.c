/* What a host says of itself: a process's stat line, answers to doctor, and the
 * files on memory. For those, the input is cut at each NUL. */
#include "doctor/answers.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/headroom.h"
#include "os/path.h"
#include "os/proc.h"

#include <fcntl.h>
#include <string.h>

static const char *const memory_files[] = {
    "proc/meminfo",
    "proc/self/cgroup",
    "sys/fs/cgroup/job/memory.max",
    "sys/fs/cgroup/job/memory.current",
    "sys/fs/cgroup/job/memory.stat",
    "sys/fs/cgroup/memory/memory.limit_in_bytes",
    "sys/fs/cgroup/memory/memory.usage_in_bytes",
    "sys/fs/cgroup/memory/memory.stat",
};
static char root[] = "/tmp/runner-fuzz-XXXXXX";
static int descriptors[COUNT_OF(memory_files)];

static void remove_root(void) {
    disk_remove_tree(root, NULL);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc;
    (void)argv;
    if (!mkdtemp(root))
        abort();
    atexit(remove_root);
    for (size_t i = 0; i < COUNT_OF(memory_files); i++) {
        AUTO_FREE char *path = path_join(root, memory_files[i]);
        AUTO_FREE char *folder = path_parent(path);
        disk_make_dirs(folder, DISK_PRIVATE_DIR, NULL);
        descriptors[i] = disk_open(path, O_WRONLY | O_CREAT, DISK_PRIVATE, NULL);
    }
    return 0;
}

static void read_memory(const char *text, size_t size) {
    /* A group's name would lead to whichever of this machine's files the fuzzer chose. */
    if (memmem(text, size, "..", 2))
        return;
    for (size_t i = 0, at = 0; i < COUNT_OF(memory_files); i++) {
        size_t length = strnlen(text + at, size - at);
        if (!disk_write_at(descriptors[i], "", text + at, length, 0, NULL) ||
            !disk_truncate(descriptors[i], "", (int64_t)length, NULL))
            abort();
        at += length + (at + length < size);
    }
    if (headroom_bytes(root).value < 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = str_ndup((const char *)data, size);
    read_memory((const char *)data, size);
    answers_logout_habit(text, "ada", size % 2);
    answers_toolkit_release(text);
    proc_info info;
    proc_parse_stat(text, &info);
    return 0;
}
