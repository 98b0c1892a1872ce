#include "os/worker.h"

#include "os/clock.h"
#include "os/family.h"
#include "os/file.h"
#include "os/spawn.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

static _Noreturn void work_and_report(worker_task work, void *context, pid_t parent, int fd) {
    family_die_with_parent();
    spawn_options quiet = {.errors = SPAWN_INHERIT};
    if (getppid() != parent || !spawn_prepare_child(&quiet, fd))
        _exit(1);
    /* Ctrl-C and a scheduler's TERM are for the parent, which decides what becomes of its jobs. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    buffer text = {0};
    json_t *result = work(context);
    if (result)
        jsonx_dump(&text, result);
    _exit(!file_write_all(fd, text.data, text.length));
}

bool worker_start(worker *w, worker_task work, void *context, errinfo *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_system(err, "cannot start a worker process");
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0)
        work_and_report(work, context, parent, ends[1]);
    file_close(&ends[1]);
    if (child < 0) {
        file_close(&ends[0]);
        return error_system(err, "cannot start a worker process");
    }
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *w = (worker){.pid = child, .fd = ends[0]};
    return true;
}

bool worker_is_busy(const worker *w) {
    return w->pid > 0;
}

static void forget(worker *w) {
    file_close(&w->fd);
    buffer_free(&w->received);
    *w = (worker){0};
}

bool worker_collect(worker *w, json_t **result) {
    errinfo trouble;
    if (!worker_is_busy(w))
        return false;
    if (!file_read_fd(w->fd, "a worker", SIZE_MAX, &w->received, &trouble) &&
        trouble.system == EAGAIN)
        return false;
    *result = jsonx_parse(w->received.data, w->received.length, NULL);
    spawn_wait(w->pid);
    forget(w);
    return true;
}

json_t *worker_await(worker *w, double timeout) {
    double deadline = clock_steady() + timeout;
    json_t *result = NULL;
    while (worker_is_busy(w) && !worker_collect(w, &result)) {
        struct pollfd channel = {w->fd, POLLIN, 0};
        if (poll(&channel, 1, clock_poll_timeout(deadline - clock_steady())) == 0)
            worker_cancel(w);
    }
    return result;
}

void worker_cancel(worker *w) {
    if (!worker_is_busy(w))
        return;
    spawn_kill(w->pid);
    forget(w);
}
