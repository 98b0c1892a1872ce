/* Preloaded, lets a test reach a long time limit at once: the steady clock is ahead by as many
 * seconds as the file CLOCK_DOUBLE has bytes, and poll's time-outs go by that clock. The time of
 * day is set by as many seconds as the symbolic link CLOCK_DOUBLE_STEP says. */
#include <poll.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int clock_gettime(clockid_t which, struct timespec *now) {
    struct stat ahead;
    const char *path = getenv("CLOCK_DOUBLE");
    int result = (int)syscall(SYS_clock_gettime, which, now);
    if (which == CLOCK_MONOTONIC && path && stat(path, &ahead) == 0)
        now->tv_sec += ahead.st_size;
    char step[32] = {0};
    const char *link = getenv("CLOCK_DOUBLE_STEP");
    if (which == CLOCK_REALTIME && link && readlink(link, step, sizeof step - 1) > 0)
        now->tv_sec += strtol(step, NULL, 10);
    return result;
}

static int64_t milliseconds(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int poll(struct pollfd *sources, nfds_t count, int timeout) {
    int64_t deadline = timeout < 0 ? INT64_MAX : milliseconds() + timeout;
    for (;;) {
        int64_t left = deadline - milliseconds();
        struct timespec step = {0, (left < 0 ? 0 : left < 20 ? left : 20) * 1000000};
        int ready = ppoll(sources, count, &step, NULL);
        if (ready != 0 || milliseconds() >= deadline)
            return ready;
    }
}
