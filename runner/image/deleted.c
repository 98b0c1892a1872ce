/* CRIU reaches a mapped file through /proc/PID/map_files, which is only for the real root, or else
 * by the path in /proc/PID/smaps. A semaphore or a shared tensor has no such path any more. So for
 * the dump, smaps is covered by a copy that gives one: a descriptor that some process has, another
 * name of the file, or a new deleted file with the same bytes. */
#include "image/internal.h"
#include "os/disk.h"
#include "os/namespaces.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { BLOCK = 1 << 20 };

typedef struct {
    json_t *manifest;
    stand_ins *held;
    json_t *ways; /* by key_of: a path that leads to the file, */
    json_t *made; /* or the descriptor of its stand-in */
    errinfo *err;
} detour;

static char *key_of(dev_t device, uint64_t inode) {
    return str_format("%ju:%" PRIu64, (uintmax_t)device, inode);
}

/* With `named`, the folder's regular files; else the deleted ones that its links lead to. */
static void learn_ways(detour *d, const char *folder, bool named) {
    AUTO_STRVEC names = {0};
    file_list(folder, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(folder, names.items[i]);
        struct stat info;
        if ((named ? lstat : stat)(path, &info) != 0 || !S_ISREG(info.st_mode) ||
            (!named && info.st_nlink))
            continue;
        AUTO_FREE char *key = key_of(info.st_dev, info.st_ino);
        jsonx_set_text(d->ways, key, path);
    }
}

/* It has a name for a moment, as CRIU will make it under that name again. */
static int make_nameless(stand_ins *held, errinfo *err) {
    char path[] = "/dev/shm/runner-XXXXXX";
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) {
        (void)error_system(err, "cannot make a file in /dev/shm");
        return -1;
    }
    unlink(path);
    return *ARRAY_ADD(held->fds, held->count) = fd;
}

/* Past a file's end there is nothing to read. */
static bool copy_memory(pid_t pid, const mapping *m, int to, errinfo *err) {
    AUTO_FREE char *path = str_format("/proc/%d/mem", pid);
    AUTO_CLOSE int memory = file_open(path, err);
    AUTO_FREE char *block = mem_resize(NULL, BLOCK, 1);
    for (uint64_t done = 0, size = m->end - m->start; memory >= 0 && done < size;) {
        ssize_t got = pread(memory, block, size - done < BLOCK ? size - done : BLOCK,
                            (off_t)(m->start + done));
        if (got <= 0)
            break;
        if (!disk_write_at(to, "/dev/shm", block, (size_t)got, (int64_t)(m->offset + done), err))
            return false;
        done += (uint64_t)got;
    }
    return memory >= 0;
}

static char *way_to(detour *d, pid_t pid, const mapping *m) {
    AUTO_FREE char *key = key_of(m->device, m->inode);
    char *known = jsonx_dup_text(d->ways, key);
    if (known)
        return known;
    opt_int made = jsonx_get_int(d->made, key);
    int fd = made.known ? (int)made.value : make_nameless(d->held, d->err);
    jsonx_set_int(d->made, key, fd);
    return fd >= 0 && copy_memory(pid, m, fd, d->err) ? str_format("/proc/%d/fd/%d", getpid(), fd)
                                                      : NULL;
}

static bool redirect(detour *d, pid_t pid, const mapping *m, char **line) {
    AUTO_FREE char *way = way_to(d, pid, m);
    struct stat info;
    if (!way)
        return false;
    if (stat(way, &info) != 0)
        return error_system(d->err, "cannot look at %s", way);
    if (info.st_nlink)
        files_add(d->manifest, way, &info, m->is_shared ? USE_WRITE : USE_READ, false);
    AUTO_FREE char *old = *line;
    *line = str_format("%.*s %08" PRIx64 " %02x:%02x %ju %s",
                       (int)(strcspn(old, " ") + strlen(" rwxp")), old, m->offset,
                       major(info.st_dev), minor(info.st_dev), (uintmax_t)info.st_ino, way);
    return true;
}

static bool is_of_deleted(const char *line, mapping *m) {
    return mapping_parse(line, m) && m->is_deleted && mapping_is_file(m);
}

static bool maps_deleted(pid_t pid) {
    AUTO_STRVEC lines = {0};
    mapping m;
    maps_read(pid, "maps", &lines);
    for (size_t i = 0; i < lines.count; i++)
        if (is_of_deleted(lines.items[i], &m))
            return true;
    return false;
}

/* Only a file with a name can be mounted. */
static bool cover(pid_t pid, const strvec *lines, errinfo *err) {
    char path[] = "/dev/shm/runner-XXXXXX";
    AUTO_FREE char *target = str_format("/proc/%d/smaps", pid);
    AUTO_FREE char *text = strvec_join(lines, "\n");
    AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);
    bool covered = (fd >= 0 || error_system(err, "cannot make a file in /dev/shm")) &&
                   disk_write(fd, path, text, strlen(text), err) &&
                   disk_write(fd, path, "\n", 1, err) && namespaces_cover(path, target, err);
    if (fd >= 0)
        unlink(path);
    return covered;
}

/* Backwards, so that where a library's code and data share a page, the code's unchanged view of it
 * is the one that stays. */
static bool show_process(detour *d, pid_t pid) {
    AUTO_STRVEC lines = {0};
    mapping m;
    if (!maps_read(pid, "smaps", &lines))
        return error_fail(d->err, "its memory map cannot be read");
    for (size_t i = lines.count; i-- > 0;)
        if (is_of_deleted(lines.items[i], &m) && !redirect(d, pid, &m, &lines.items[i]))
            return false;
    return cover(pid, &lines, d->err);
}

bool deleted_show(const proc_list *trainer, json_t *manifest, stand_ins *held, errinfo *err) {
    AUTO_JSON *ways = json_object();
    AUTO_JSON *made = json_object();
    detour d = {manifest, held, ways, made, err};
    for (size_t i = 0; i < trainer->count; i++) {
        if (!maps_deleted(trainer->items[i].pid))
            continue;
        if (!json_object_size(ways) && !json_object_size(made)) {
            learn_ways(&d, "/dev/shm", true);
            for (size_t other = 0; other < trainer->count; other++) {
                AUTO_FREE char *folder = str_format("/proc/%d/fd", trainer->items[other].pid);
                learn_ways(&d, folder, false);
            }
        }
        if (!show_process(&d, trainer->items[i].pid))
            return false;
    }
    return true;
}

void deleted_hide(const proc_list *trainer, stand_ins *held) {
    for (size_t i = 0; i < trainer->count; i++) {
        AUTO_FREE char *target = str_format("/proc/%d/smaps", trainer->items[i].pid);
        namespaces_uncover(target);
    }
    for (size_t i = 0; i < held->count; i++)
        close(held->fds[i]);
    free(held->fds);
    *held = (stand_ins){0};
}
