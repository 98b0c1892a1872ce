#include "os/hang.h"

#include "base/strvec.h"
#include "os/clock.h"
#include "os/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 3 };

static struct {
    pid_t owner;
    strvec dirs;
    worker asking;
    bool has_answer; /* in this turn */
} watch;

void hang_watch(const char *dir) {
    watch.owner = getpid();
    if (!strvec_contains(&watch.dirs, dir))
        strvec_add(&watch.dirs, dir);
}

/* An error is an answer too. */
static json_t *ask_servers(void *context) {
    (void)context;
    struct statx info;
    for (size_t i = 0; i < watch.dirs.count; i++)
        statx(AT_FDCWD, watch.dirs.items[i], AT_STATX_FORCE_SYNC, STATX_MTIME, &info);
    return json_object();
}

/* The end of that child must not wake the loop, which would ask again at once. */
static void swallow_signal_of(pid_t child) {
    sigset_t ended;
    siginfo_t info;
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    if (sigtimedwait(&ended, &info, &(struct timespec){0}) == SIGCHLD && info.si_pid != child)
        raise(SIGCHLD);
}

static bool collect_answer(void) {
    AUTO_JSON *result = NULL;
    pid_t child = watch.asking.pid;
    if (!worker_collect(&watch.asking, &result))
        return false;
    swallow_signal_of(child);
    return true;
}

void hang_begin_turn(void) {
    watch.has_answer = collect_answer();
}

bool hang_is_known(void) {
    return watch.owner == getpid() && worker_is_busy(&watch.asking);
}

bool hang_servers_answer(void) {
    if (hang_is_known())
        return false;
    if (watch.has_answer || watch.owner != getpid() ||
        !worker_start(&watch.asking, ask_servers, NULL, NULL))
        return true;
    double deadline = clock_steady() + PATIENCE_SECONDS;
    while (!(watch.has_answer = collect_answer()) && clock_steady() < deadline)
        poll(&(struct pollfd){watch.asking.fd, POLLIN, 0}, 1,
             clock_poll_timeout(deadline - clock_steady()));
    return watch.has_answer;
}

void hang_forget(void) {
    worker_cancel(&watch.asking);
    strvec_free(&watch.dirs);
    watch.owner = 0;
}
