#include "os/job.h"

#include "os/clock.h"
#include "os/family.h"
#include "os/file.h"
#include "os/spawn.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

static _Noreturn void work_and_report(job_work work, void *context, pid_t parent, int fd) {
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

bool job_start(job *j, job_work work, void *context, errinfo *err) {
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
    *j = (job){.pid = child, .fd = ends[0]};
    return true;
}

bool job_is_busy(const job *j) {
    return j->pid > 0;
}

static void forget(job *j) {
    file_close(&j->fd);
    buffer_free(&j->received);
    *j = (job){0};
}

bool job_collect(job *j, json_t **result) {
    errinfo trouble;
    if (!job_is_busy(j))
        return false;
    if (!file_read_fd(j->fd, "a worker", SIZE_MAX, &j->received, &trouble) &&
        trouble.system == EAGAIN)
        return false;
    *result = jsonx_parse(j->received.data, j->received.length, NULL);
    spawn_wait(j->pid);
    forget(j);
    return true;
}

json_t *job_await(job *j, double timeout) {
    double deadline = clock_steady() + timeout;
    json_t *result = NULL;
    while (job_is_busy(j) && !job_collect(j, &result)) {
        struct pollfd channel = {j->fd, POLLIN, 0};
        if (poll(&channel, 1, clock_poll_timeout(deadline - clock_steady())) == 0)
            job_cancel(j);
    }
    return result;
}

void job_cancel(job *j) {
    if (!job_is_busy(j))
        return;
    spawn_kill(j->pid);
    forget(j);
}
