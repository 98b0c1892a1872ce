#include "queue/queue.h"

#include "base/str.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/proc.h"
#include "os/random.h"
#include "os/watch.h"
#include "queue/folder.h"
#include "queue/mark.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

/* Seconds between two checks that the ticket is in place; the others are given twice as long. */
enum { TEND_INTERVAL = 1 };
enum { MOST_WOKEN = 32 };

struct queue_entry {
    char *name;
    buffer text; /* to post it again from */
    int folder, fd, marks;
    folder_watch watch;
    double touched;    /* clock_steady */
    double whole_from; /* clock_steady; until then tickets that a cleaner took may be missing */
};

static queue_entry *new_entry(const char *name) {
    queue_entry *entry = mem_alloc(1, sizeof *entry);
    *entry = (queue_entry){.name = str_dup(name), .folder = -1, .fd = -1, .marks = -1};
    return entry;
}

static void free_entry(queue_entry *entry) {
    file_close(&entry->marks);
    file_close(&entry->fd);
    file_close(&entry->folder);
    watch_close(&entry->watch);
    buffer_free(&entry->text);
    free(entry->name);
    free(entry);
}

static bool same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Whether its name in the open folder still leads to the open ticket. */
static bool is_linked(const queue_entry *entry) {
    struct stat named;
    struct stat opened;
    return fstatat(entry->folder, entry->name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           fstat(entry->fd, &opened) == 0 && same_file(&named, &opened);
}

static bool is_in_place(const queue_entry *entry) {
    struct stat named;
    struct stat opened;
    return stat(queue_folder(), &named) == 0 && fstat(entry->folder, &opened) == 0 &&
           same_file(&named, &opened) && is_linked(entry);
}

/* An onlooker's test of the lock lasts an instant, unless it is stopped right then. */
static bool take_lock(int fd) {
    for (int tries = 0; tries < 200; tries++) {
        if (flock(fd, LOCK_SH | LOCK_NB) == 0)
            return true;
        if (errno != EWOULDBLOCK)
            break;
        clock_sleep(0.001);
    }
    return false;
}

/* The descriptor keeps its number, which keeper and trainer have been told. */
static bool hold(queue_entry *entry, int fd) {
    if (entry->fd < 0)
        entry->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return dup3(fd, entry->fd, O_CLOEXEC) >= 0;
}

static bool share_in(int folder, queue_entry *entry) {
    AUTO_FREE char *path = folder_path(folder, entry->name);
    AUTO_CLOSE int fd = disk_open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0, NULL);
    struct stat info;
    return fd >= 0 && fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && info.st_uid == geteuid() &&
           info.st_nlink == 1 && take_lock(fd) && hold(entry, fd);
}

static bool create_in(int folder, queue_entry *entry, errinfo *err) {
    AUTO_FREE char *path = folder_path(folder, entry->name);
    mode_t previous = umask(022);
    AUTO_CLOSE int fd = disk_open(path, O_RDWR | O_CREAT | O_EXCL, DISK_SHARED, NULL);
    umask(previous);
    /* Another of the run's processes may have been quicker to put it back. */
    if (fd < 0)
        return (errno == EEXIST && share_in(folder, entry)) || folder_trouble(err);
    if (take_lock(fd) && disk_write(fd, path, entry->text.data, entry->text.length, NULL) &&
        hold(entry, fd))
        return true;
    folder_trouble(err);
    disk_remove(path, NULL);
    return false;
}

static bool create_file(queue_entry *entry, errinfo *err) {
    int folder = folder_open(true, err);
    if (folder < 0 || !create_in(folder, entry, err)) {
        file_close(&folder);
        return false;
    }
    watch_close(&entry->watch);
    file_close(&entry->folder);
    entry->folder = folder;
    return true;
}

static void take_text(queue_entry *entry, const ticket *t) {
    int marks = queue_mark(entry->name, &t->held);
    file_close(&entry->marks);
    entry->marks = marks;
    buffer_truncate(&entry->text, 0);
    ticket_format(t, &entry->text);
}

queue_entry *queue_post(ticket *t, errinfo *err) {
    t->user = geteuid();
    t->responsive = true;
    if (!t->name[0])
        snprintf(t->name, sizeof t->name, TICKET_PREFIX "%u-%016" PRIx64, t->user, random_bits());
    queue_entry *entry = new_entry(t->name);
    take_text(entry, t);
    if (create_file(entry, err))
        return entry;
    free_entry(entry);
    return NULL;
}

queue_entry *queue_adopt(const char *name, ticket *t) {
    queue_entry *entry = new_entry(name);
    entry->folder = folder_open(false, NULL);
    if (entry->folder >= 0 && folder_read_ticket(entry->folder, name, false, t) &&
        share_in(entry->folder, entry)) {
        take_text(entry, t);
        return entry;
    }
    ticket_free(t);
    free_entry(entry);
    return NULL;
}

static bool write_text(const queue_entry *entry, errinfo *err) {
    /* Through a descriptor of its own, since it is the closing that wakes the waiters. What remains
     * of a longer version lies beyond the first line, where nobody reads. */
    AUTO_FREE char *path = str_format("/proc/self/fd/%d", entry->fd);
    AUTO_CLOSE int fd = disk_open(path, O_WRONLY, 0, NULL);
    return (fd >= 0 && disk_write(fd, path, entry->text.data, entry->text.length, NULL)) ||
           folder_trouble(err);
}

bool queue_rewrite(queue_entry *entry, const ticket *t, errinfo *err) {
    take_text(entry, t);
    return write_text(entry, err);
}

/* What a keeper has put back may be an older version. */
static bool post_again(queue_entry *entry, errinfo *err) {
    entry->whole_from = clock_steady() + 2 * TEND_INTERVAL;
    return create_file(entry, err) && write_text(entry, err);
}

bool queue_tend(queue_entry *entry, errinfo *err) {
    if (clock_steady() - entry->touched < TEND_INTERVAL)
        return true;
    entry->touched = clock_steady();
    futimens(entry->fd, NULL);
    return is_in_place(entry) || post_again(entry, err);
}

void queue_keep(queue_entry *entry) {
    if (is_in_place(entry))
        return;
    AUTO_FREE char *path = str_format("/proc/self/fd/%d", entry->fd);
    buffer_truncate(&entry->text, 0);
    if (file_read(path, TICKET_SIZE_LIMIT, &entry->text, NULL) && entry->text.length)
        create_file(entry, NULL);
}

bool queue_read_others(queue_entry *entry, ticket_list *tickets, errinfo *err) {
    double now = clock_steady();
    if (!is_in_place(entry) && !post_again(entry, err))
        return false;
    if (now < entry->whole_from)
        return error_fail(err, "tickets were removed from %s, and the runs are putting them back",
                          queue_folder());
    return folder_read(entry->folder, entry->name, tickets, err);
}

int queue_held_fd(const queue_entry *entry) {
    return entry->fd;
}

void queue_withdraw(queue_entry **entry) {
    if (!*entry)
        return;
    AUTO_FREE char *path = folder_path((*entry)->folder, (*entry)->name);
    file_close(&(*entry)->marks);
    disk_truncate((*entry)->fd, path, 0, NULL);
    if (is_linked(*entry))
        disk_remove(path, NULL);
    queue_let_go(entry);
}

void queue_let_go(queue_entry **entry) {
    if (*entry)
        free_entry(TAKE(*entry));
}

static bool compete(const ticket *a, const ticket *b) {
    for (size_t i = 0; i < a->allowed.count; i++)
        if (strvec_contains(&b->allowed, a->allowed.items[i]))
            return true;
    return false;
}

void queue_wake_next(const ticket *leaving, const ticket_list *tickets) {
    AUTO_FREE const ticket **waiters = mem_alloc(tickets->count + 1, sizeof *waiters);
    size_t count = 0;
    for (size_t i = 0; i < tickets->count; i++) {
        const ticket *t = &tickets->items[i];
        if (t->user == leaving->user && t->responsive && ticket_is_waiting(t) &&
            compete(t, leaving))
            waiters[count++] = t;
    }
    count = ticket_sort_by_turn(waiters, count);
    for (size_t i = 0; i < count && i < MOST_WOKEN; i++) {
        proc_info process;
        /* The number may be of another container. */
        if (proc_inspect(waiters[i]->pid, &process) && str_starts_with(process.name, "runner"))
            kill(process.pid, SIGURG);
    }
}

bool queue_still_waits(const queue_entry *entry, const char *name) {
    AUTO(ticket_free) ticket t = {0};
    return folder_read_ticket(entry->folder, name, false, &t) && t.responsive &&
           ticket_is_waiting(&t);
}

bool queue_has_changed(queue_entry *entry) {
    if (entry->watch.newest)
        return watch_fired(&entry->watch);
    AUTO_STRVEC folders = {0};
    strvec_adopt(&folders, folder_path(entry->folder, "."));
    watch_add(&entry->watch, &folders, SIGURG); /* which does nothing unless it is caught */
    return true;
}

void queue_stop_watching(queue_entry *entry) {
    watch_close(&entry->watch);
}

int queue_watch_fd(const queue_entry *entry) {
    return entry->watch.active ? entry->watch.fd : -1;
}
