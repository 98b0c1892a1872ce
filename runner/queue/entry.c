#include "queue/queue.h"

#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/random.h"
#include "os/watch.h"
#include "queue/folder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

/* Seconds between two checks that the ticket is in place; the others are given twice as long. */
enum { TEND_INTERVAL = 1 };

struct queue_entry {
    char *name;
    buffer text; /* to post it again from */
    int folder, fd;
    folder_watch watch;
    double touched;    /* clock_steady */
    double whole_from; /* clock_steady; until then tickets that a cleaner took may be missing */
};

static queue_entry *new_entry(const char *name) {
    queue_entry *entry = mem_alloc(1, sizeof *entry);
    *entry = (queue_entry){.name = str_dup(name), .folder = -1, .fd = -1};
    return entry;
}

static void free_entry(queue_entry *entry) {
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

static bool create_in(int folder, queue_entry *entry, errinfo *err) {
    AUTO_FREE char *path = folder_path(folder, entry->name);
    mode_t previous = umask(022);
    AUTO_CLOSE int fd = disk_open(path, O_RDWR | O_CREAT | O_EXCL, DISK_SHARED, NULL);
    umask(previous);
    if (fd < 0)
        return folder_trouble(err);
    bool ok = take_lock(fd) && disk_write(fd, path, entry->text.data, entry->text.length, NULL);
    if (ok && entry->fd < 0)
        entry->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (!ok || dup3(fd, entry->fd, O_CLOEXEC) < 0) {
        folder_trouble(err);
        disk_remove(path, NULL);
        return false;
    }
    return true;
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

queue_entry *queue_post(ticket *t, errinfo *err) {
    t->user = geteuid();
    t->responsive = true;
    snprintf(t->name, sizeof t->name, TICKET_PREFIX "%u-%016" PRIx64, t->user, random_bits());
    queue_entry *entry = new_entry(t->name);
    ticket_format(t, &entry->text);
    if (create_file(entry, err))
        return entry;
    free_entry(entry);
    return NULL;
}

queue_entry *queue_adopt(const char *name, ticket *t) {
    queue_entry *entry = new_entry(name);
    entry->folder = folder_open(false, NULL);
    if (entry->folder >= 0 && folder_read_ticket(entry->folder, name, false, t)) {
        AUTO_FREE char *path = folder_path(entry->folder, name);
        struct stat info;
        entry->fd = disk_open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0, NULL);
        if (entry->fd >= 0 && fstat(entry->fd, &info) == 0 && S_ISREG(info.st_mode) &&
            info.st_uid == geteuid() && info.st_nlink == 1 && take_lock(entry->fd)) {
            ticket_format(t, &entry->text);
            return entry;
        }
    }
    ticket_free(t);
    free_entry(entry);
    return NULL;
}

bool queue_rewrite(queue_entry *entry, const ticket *t, errinfo *err) {
    buffer_truncate(&entry->text, 0);
    ticket_format(t, &entry->text);
    /* Through a descriptor of its own, since it is the closing that wakes the waiters. What remains
     * of a longer version lies beyond the first line, where nobody reads. */
    AUTO_FREE char *path = str_format("/proc/self/fd/%d", entry->fd);
    AUTO_CLOSE int fd = disk_open(path, O_WRONLY, 0, NULL);
    return (fd >= 0 && disk_write(fd, path, entry->text.data, entry->text.length, NULL)) ||
           folder_trouble(err);
}

static bool post_again(queue_entry *entry, errinfo *err) {
    entry->whole_from = clock_steady() + 2 * TEND_INTERVAL;
    return create_file(entry, err);
}

bool queue_tend(queue_entry *entry, errinfo *err) {
    if (clock_steady() - entry->touched < TEND_INTERVAL)
        return true;
    entry->touched = clock_steady();
    futimens(entry->fd, NULL);
    return is_in_place(entry) || post_again(entry, err);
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
    if (is_linked(*entry) && !disk_remove(path, NULL))
        disk_truncate((*entry)->fd, path, 0, NULL);
    free_entry(TAKE(*entry));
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
