#include "os/spool.h"

#include "base/str.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/family.h"
#include "os/file.h"
#include "os/outage.h"
#include "os/spawn.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <unistd.h>

#define SPOOL_NAME "runner-log"

enum { BLOCK = 64 << 10, SYNC_AFTER = 1 << 20, MOST_HELD = 256 << 20, TURN_MS = 200 };

typedef struct {
    int from, to;
    const char *path;
    int64_t sent, synced;
} copier;

static int reopen(pid_t pid, int fd, int flags) {
    AUTO_FREE char *path = str_format("/proc/%d/fd/%d", pid, fd);
    return open(path, flags | O_CLOEXEC);
}

int spool_open(spool *s, const char *path, errinfo *err) {
    AUTO_BUFFER start = {0};
    if (!file_read(path, MOST_HELD, &start, err))
        return -1;
    *s = (spool){memfd_create(SPOOL_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING), str_dup(path)};
    int writer = s->fd < 0 ? -1 : reopen(getpid(), s->fd, O_WRONLY | O_APPEND);
    /* The lock goes with the last writer. */
    if (writer < 0 || flock(writer, LOCK_SH) != 0 ||
        !file_write_all(writer, start.data, start.length)) {
        error_system(err, "cannot make a buffer for %s", path);
        file_close(&writer);
        file_close(&s->fd);
        mem_release(&s->path);
    }
    return writer;
}

bool spool_adopt(spool *s, const char *path, pid_t writer) {
    int number = proc_find_open(writer, "/memfd:" SPOOL_NAME " (deleted)");
    int fd = number < 0 ? -1 : reopen(writer, number, O_RDWR);
    if (fd >= 0)
        *s = (spool){fd, str_dup(path)};
    return fd >= 0;
}

static void free_up_to(int fd, int64_t offset) {
    (void)fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, offset / BLOCK * BLOCK);
}

/* Where what is not freed begins. */
static int64_t first_held(int fd) {
    off_t offset = lseek(fd, 0, SEEK_DATA);
    return offset < 0 ? lseek(fd, 0, SEEK_END) : offset;
}

static bool send_up_to(copier *c, int64_t size, bool is_last) {
    if (c->to < 0 && (c->to = disk_open(c->path, O_WRONLY, 0, NULL)) < 0)
        return false;
    /* A shell's `> /dev/stderr` empties the file. */
    if (size < c->sent) {
        if (!disk_truncate(c->to, c->path, 0, NULL))
            return false;
        c->sent = c->synced = 0;
    }
    char block[BLOCK];
    for (ssize_t got; c->sent < size && (got = pread(c->from, block, BLOCK, c->sent)) > 0;) {
        if (!disk_write_at(c->to, c->path, block, (size_t)got, c->sent, NULL))
            return false;
        c->sent += got;
    }
    if (!is_last && c->sent - c->synced < SYNC_AFTER)
        return true;
    if (!disk_sync(c->to, c->path, NULL))
        return false;
    c->synced = c->sent;
    free_up_to(c->from, c->synced);
    return true;
}

/* A file server can report a failed write much later, so all since the last sync is sent again. */
static void start_over(copier *c, int64_t size) {
    file_close(&c->to);
    if (size > MOST_HELD)
        free_up_to(c->from, size - MOST_HELD);
    c->sent = c->synced = first_held(c->from);
}

static void copy(copier *c) {
    AUTO_FREE char *name = str_format("/proc/self/fd/%d", c->from);
    struct pollfd news = {inotify_init1(IN_NONBLOCK), POLLIN, 0};
    inotify_add_watch(news.fd, name, IN_MODIFY | IN_CLOSE_WRITE);
    start_over(c, 0);
    for (;;) {
        bool is_last =
            fcntl(c->from, F_GET_SEALS) & F_SEAL_GROW || flock(c->from, LOCK_EX | LOCK_NB) == 0;
        int64_t size = lseek(c->from, 0, SEEK_END);
        bool sent = send_up_to(c, size, is_last);
        if (is_last && (sent || !outage_is_cause(errno))) {
            free_up_to(c->from, size + BLOCK);
            return;
        }
        char events[1024];
        if (!sent) {
            start_over(c, size);
            poll(NULL, 0, TURN_MS);
        } else if (poll(&news, 1, TURN_MS) > 0 && read(news.fd, events, sizeof events) < 0) {
            file_close(&news.fd);
        }
    }
}

static _Noreturn void become_copier(int fd, const char *path) {
    static const int not_for_us[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
    if (fork() != 0 || !spawn_prepare_child(&(spawn_options){.new_session = true}, fd))
        _exit(0);
    for (size_t i = 0; i < COUNT_OF(not_for_us); i++)
        signal(not_for_us[i], SIG_IGN);
    proc_set_name("runner-spool");
    copy(&(copier){.from = fd, .to = -1, .path = path});
    _exit(0);
}

/* A copier holds a lock on the whole spool: two would send what the other has freed. */
void spool_tend(const spool *s) {
    struct flock whole = {.l_type = F_WRLCK};
    if (fcntl(s->fd, F_OFD_GETLK, &whole) != 0 || whole.l_type != F_UNLCK)
        return;
    AUTO_CLOSE int own = reopen(getpid(), s->fd, O_RDWR);
    if (own < 0 || fcntl(own, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0)
        return;
    family_adopt_orphans(false);
    pid_t child = fork();
    if (child == 0)
        become_copier(own, s->path);
    if (child > 0)
        spawn_wait(child);
    family_adopt_orphans(true);
}

void spool_finish(spool *s) {
    fcntl(s->fd, F_ADD_SEALS, F_SEAL_GROW);
    for (double pause = 0.001; lseek(s->fd, 0, SEEK_DATA) >= 0; pause += pause < 0.1 ? pause : 0) {
        spool_tend(s);
        clock_sleep(pause);
    }
    file_close(&s->fd);
    mem_release(&s->path);
}
