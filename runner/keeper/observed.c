/* The observer's records of a run whose folder is on a file server. They are written inside the
 * trainer, which must not wait for that server, so they go to a folder of this host, and the keeper
 * copies them beside the logs. */
#include "helpers/observer/record.h"
#include "keeper/keeper.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>
#include <zlib.h>

enum { CHUNK = 1 << 20 };

/* An adopting keeper must arrive at the same name. */
static char *local_folder(const keeper *k) {
    uLong sum = crc32(0, (const Bytef *)k->dir, (uInt)strlen(k->dir));
    return str_format("/tmp/runner-observed-%u-%08lx", geteuid(), sum);
}

void keeper_open_observed(keeper *k) {
    AUTO_FREE char *dir = local_folder(k);
    if (!k->spec.observe)
        return;
    if (!k->options.adopt)
        disk_make_dir(dir, DISK_PRIVATE_DIR, NULL);
    int fd = open(dir, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0 || info.st_uid != geteuid() || info.st_mode & S_IRWXO) {
        file_close(&fd);
        return;
    }
    /* systemd's cleaner leaves a locked folder alone. */
    flock(fd, LOCK_SH | LOCK_NB);
    k->observed = (keeper_observed){.dir = TAKE(dir), .fd = fd};
}

static char *with_ending(const char *log, const char *ending) {
    return str_format("%.*s%s", (int)(strlen(log) - strlen(OBSERVER_LOG)), log, ending);
}

char *keeper_observed_path(const keeper *k, const char *log) {
    return k->observed.dir ? path_join(k->observed.dir, path_name(log)) : str_dup(log);
}

char *keeper_observe_rank(keeper *k, const char *log) {
    char *local = keeper_observed_path(k, log);
    if (!k->observed.dir)
        return local;
    const char *const endings[] = {OBSERVER_WRITES, OBSERVER_READS};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        observed_copy *copy = ARRAY_ADD(k->observed.copies, k->observed.count);
        *copy = (observed_copy){with_ending(local, endings[i]), with_ending(log, endings[i]), 0};
        if (!k->options.adopt)
            disk_remove(copy->from, NULL);
    }
    /* The observer asks for the log's length, which the spool has first. */
    disk_remove(local, NULL);
    for (size_t i = 0; i < k->spool_count; i++) {
        AUTO_FREE char *spooled = str_format("/proc/%d/fd/%d", getpid(), k->spools[i].fd);
        if (strcmp(k->spools[i].path, log) == 0)
            disk_symlink(spooled, local, NULL);
    }
    return local;
}

static bool copy_on(observed_copy *copy) {
    while (file_size(copy->from) > copy->offset) {
        AUTO_BUFFER chunk = {0};
        AUTO_CLOSE int fd = disk_open(copy->to, O_WRONLY | O_CREAT, DISK_PRIVATE, NULL);
        if (fd < 0 || !file_read_range(copy->from, copy->offset, CHUNK, &chunk, NULL) ||
            !disk_write_at(fd, copy->to, chunk.data, chunk.length, copy->offset, NULL) ||
            !disk_sync(fd, copy->to, NULL))
            return false;
        copy->offset += (int64_t)chunk.length;
    }
    return true;
}

void keeper_copy_observed(keeper *k) {
    for (size_t i = 0; i < k->observed.count; i++)
        copy_on(&k->observed.copies[i]);
}

void keeper_finish_observed(keeper *k) {
    if (!k->observed.dir)
        return;
    for (size_t i = 0; i < k->observed.count; i++) {
        observed_copy *copy = &k->observed.copies[i];
        while (!copy_on(copy) && keeper_outwait(k))
            continue;
        free(copy->from);
        free(copy->to);
    }
    disk_remove_tree(k->observed.dir, NULL);
    file_close(&k->observed.fd);
    free(k->observed.copies);
    free(k->observed.dir);
    k->observed = (keeper_observed){0};
}
