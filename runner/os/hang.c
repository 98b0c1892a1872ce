#include "os/hang.h"

#include "base/strvec.h"
#include "os/clock.h"
#include "os/family.h"
#include "os/file.h"
#include "os/spawn.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* The child stays, as a fork for each question would cost an idle run 1% of a core. */
static struct {
    pid_t owner;
    strvec dirs;
    pid_t child;
    int line; /* to the child: a byte asks, and a byte answers */
    bool is_asking;
    bool has_answer; /* in this turn */
} watch;

/* An error is an answer too. */
static _Noreturn void answer_questions(int line) {
    struct statx info;
    char byte;
    family_die_with_parent();
    bool ok = spawn_prepare_child(&(spawn_options){.errors = SPAWN_INHERIT}, line);
    while (ok && read(line, &byte, 1) == 1) {
        for (size_t i = 0; i < watch.dirs.count; i++)
            statx(AT_FDCWD, watch.dirs.items[i], AT_STATX_FORCE_SYNC, STATX_MTIME, &info);
        ok = file_write_all(line, &byte, 1);
    }
    _exit(0);
}

static bool start_child(void) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t child = fork();
    if (child == 0)
        answer_questions(ends[1]);
    file_close(&ends[1]);
    if (child < 0)
        file_close(&ends[0]);
    watch.child = child < 0 ? 0 : child;
    watch.line = ends[0];
    return child > 0;
}

static void end_child(void) {
    if (!watch.child)
        return;
    spawn_kill(watch.child);
    file_close(&watch.line);
    watch.child = 0;
    watch.is_asking = false;
}

void hang_watch(const char *dir) {
    watch.owner = getpid();
    if (strvec_contains(&watch.dirs, dir))
        return;
    strvec_add(&watch.dirs, dir);
    end_child();
}

/* A child that was killed is replaced for the next question. */
static bool collect_answer(double patience) {
    char byte;
    if (!watch.is_asking ||
        poll(&(struct pollfd){watch.line, POLLIN, 0}, 1, clock_poll_timeout(patience)) <= 0)
        return false;
    watch.is_asking = false;
    if (read(watch.line, &byte, 1) != 1)
        end_child();
    return true;
}

void hang_begin_turn(void) {
    watch.has_answer = collect_answer(0);
}

bool hang_is_known(void) {
    return watch.owner == getpid() && watch.is_asking;
}

bool hang_servers_answer(void) {
    if (hang_is_known())
        return false;
    if (watch.has_answer || watch.owner != getpid() || (!watch.child && !start_child()))
        return true;
    send(watch.line, "?", 1, MSG_NOSIGNAL);
    watch.is_asking = true;
    return watch.has_answer = collect_answer(HANG_PATIENCE);
}

void hang_forget(void) {
    end_child();
    strvec_free(&watch.dirs);
    watch.owner = 0;
}
