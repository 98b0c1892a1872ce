/* fault_step for build/runner-faults. All of runner's processes count their steps in the file
 * FAULT_COUNTER. At step FAULT_AT, FAULT_MODE says what happens: "die" kills the process, "fail"
 * fails that step, "full" fails it and every later one but removals, and "frozen" fails those
 * too, as a disk that has turned read-only does. FAULT_LOG, if set, gets the step's name. With
 * FAULT_WHERE, only the steps whose path holds that text are counted. */
#include "os/fault.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static long count_steps(const char *path, long more) {
    static atomic_long *counter;
    if (!counter) {
        int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (fd < 0 || ftruncate(fd, sizeof *counter) != 0)
            abort();
        counter = mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        close(fd);
    }
    return atomic_fetch_add(counter, more) + more;
}

static void log_step(const char *operation, const char *path) {
    const char *name = getenv("FAULT_LOG");
    FILE *log = name ? fopen(name, "ae") : NULL;
    if (log) {
        fprintf(log, "%s %s\n", operation, path);
        fclose(log);
    }
}

bool fault_step(const char *operation, const char *path) {
    const char *counter = getenv("FAULT_COUNTER");
    const char *at = getenv("FAULT_AT");
    const char *mode = getenv("FAULT_MODE");
    const char *where = getenv("FAULT_WHERE");
    if (!counter || !at || !mode)
        return true;
    bool counts = !where || (path && strstr(path, where));
    bool frozen = strcmp(mode, "frozen") == 0;
    if (!counts && !frozen)
        return true;
    long past = count_steps(counter, counts) - strtol(at, NULL, 10);
    bool lasts = frozen || (strcmp(mode, "full") == 0 && strcmp(operation, "remove") != 0);
    if (past < 0 || (past > 0 && !lasts))
        return true;
    log_step(operation, path);
    if (strcmp(mode, "die") == 0)
        raise(SIGKILL);
    errno = frozen ? EROFS : ENOSPC;
    return false;
}
