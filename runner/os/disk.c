#include "os/disk.h"

#include "os/fault.h"
#include "os/file.h"
#include "os/outage.h"
#include "os/path.h"
#include "os/random.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

static bool may(const char *operation, const char *path) {
    return outage_allows_changes() && fault_step(operation, path);
}

int disk_open(const char *path, int flags, mode_t mode, errinfo *err) {
    int fd = may("open", path) ? open(path, flags | O_CLOEXEC, mode) : -1;
    if (fd < 0)
        outage_error(err, path, "cannot write %s", path);
    return fd;
}

bool disk_touch(const char *path, errinfo *err) {
    AUTO_CLOSE int fd = disk_open(path, O_WRONLY | O_CREAT, DISK_PRIVATE, err);
    return fd >= 0;
}

bool disk_write(int fd, const char *path, const void *bytes, size_t count, errinfo *err) {
    if (!may("write", path) || !file_write_all(fd, bytes, count))
        return outage_error(err, path, "cannot write %s", path);
    return true;
}

bool disk_write_at(int fd, const char *path, const void *bytes, size_t count, int64_t offset,
                   errinfo *err) {
    for (size_t done = 0; done < count;) {
        ssize_t written = -1;
        if (may("write", path))
            written = pwrite(fd, (const char *)bytes + done, count - done, offset + (off_t)done);
        if (written < 0 && errno != EINTR)
            return outage_error(err, path, "cannot write %s", path);
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

bool disk_truncate(int fd, const char *path, int64_t size, errinfo *err) {
    if (!may("truncate", path) || ftruncate(fd, size) != 0)
        return outage_error(err, path, "cannot resize %s", path);
    return true;
}

bool disk_sync(int fd, const char *path, errinfo *err) {
    /* EINVAL: the file system has nothing to sync, as with folders on some network mounts. */
    if (!may("sync", path) || (fsync(fd) != 0 && errno != EINVAL))
        return outage_error(err, path, "cannot save %s", path);
    return true;
}

bool disk_sync_path(const char *path, errinfo *err) {
    AUTO_CLOSE int fd = file_open(path, err);
    return fd >= 0 && disk_sync(fd, path, err);
}

static bool sync_parent(const char *path, errinfo *err) {
    AUTO_FREE char *parent = path_parent(path);
    /* A drop-box folder can be written to but not opened. */
    return access(parent, R_OK) != 0 || disk_sync_path(parent, err);
}

void disk_start_flush(int fd, int64_t offset, int64_t count) {
    (void)sync_file_range(fd, offset, count, SYNC_FILE_RANGE_WRITE);
}

void disk_reserve(int fd, int64_t offset, int64_t count) {
    (void)fallocate(fd, FALLOC_FL_KEEP_SIZE, offset, count);
}

bool disk_draft_open(disk_draft *draft, const char *path, mode_t mode, errinfo *err) {
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *temporary =
        str_format("%s/.%.200s.%016" PRIx64 ".tmp", parent, path_name(path), random_bits());
    *draft = (disk_draft){0};
    int fd = disk_open(temporary, O_RDWR | O_CREAT | O_EXCL, mode, NULL);
    if (fd < 0)
        return outage_error(err, path, "cannot write %s", path);
    *draft = (disk_draft){.fd = fd, .path = str_dup(path), .temporary = TAKE(temporary)};
    return true;
}

bool disk_draft_write(disk_draft *draft, const void *bytes, size_t count, errinfo *err) {
    return disk_write(draft->fd, draft->path, bytes, count, err);
}

static bool move_into_place(const char *from, const char *to, errinfo *err) {
    if (!may("rename", to) || rename(from, to) != 0)
        return outage_error(err, to, "cannot move %s to %s", from, to);
    return true;
}

static bool is_one_file(const char *one, const char *other) {
    struct stat a, b;
    return lstat(one, &a) == 0 && lstat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool disk_link(const char *from, const char *to, errinfo *err) {
    if (may("link", to) && link(from, to) == 0)
        return true;
    int refusal = errno;
    /* Over NFS a link that was made can be reported as failed. */
    if (is_one_file(from, to))
        return true;
    /* Without hard links the name is claimed by creating it, and filled a moment later. */
    if (refusal == EPERM || refusal == ENOTSUP || refusal == ENOSYS) {
        AUTO_CLOSE int claim = disk_open(to, O_WRONLY | O_CREAT | O_EXCL, DISK_PRIVATE, err);
        if (claim < 0 || move_into_place(from, to, err))
            return claim >= 0;
        if (file_exists(from) && file_size(to) == 0)
            disk_remove(to, NULL);
        return false;
    }
    errno = refusal;
    return outage_error(err, to, "cannot create %s", to);
}

bool disk_draft_commit(disk_draft *draft, disk_commit_mode how, errinfo *err) {
    bool ok = how == DISK_CACHED || disk_sync(draft->fd, draft->path, err);
    if (close(draft->fd) != 0 && ok)
        ok = outage_error(err, draft->path, "cannot write %s", draft->path);
    draft->fd = -1;
    ok = ok && (how == DISK_EXCLUSIVE ? disk_link(draft->temporary, draft->path, err)
                                      : move_into_place(draft->temporary, draft->path, err));
    ok = ok && (how == DISK_CACHED || sync_parent(draft->path, err));
    disk_draft_discard(draft);
    return ok;
}

void disk_draft_discard(disk_draft *draft) {
    if (!draft->temporary)
        return;
    file_close(&draft->fd);
    unlink(draft->temporary);
    free(draft->temporary);
    free(draft->path);
    *draft = (disk_draft){0};
}

bool disk_write_file(const char *path, const void *bytes, size_t count, mode_t mode,
                     disk_commit_mode how, errinfo *err) {
    AUTO_DRAFT draft = {0};
    return disk_draft_open(&draft, path, mode, err) &&
           disk_draft_write(&draft, bytes, count, err) && disk_draft_commit(&draft, how, err);
}

bool disk_make_dir(const char *path, mode_t mode, errinfo *err) {
    if (!may("mkdir", path) || mkdir(path, mode) != 0)
        return outage_error(err, path, "cannot create the folder %s", path);
    return true;
}

bool disk_make_dirs(const char *path, mode_t mode, errinfo *err) {
    uint64_t failures = outage_count();
    if (file_is_dir(path))
        return true;
    /* Its parents would be made below an empty mount point. */
    if (outage_count() != failures)
        return error_system(err, "cannot create the folder %s", path);
    AUTO_FREE char *parent = path_parent(path);
    if (strcmp(parent, path) != 0 && !disk_make_dirs(parent, mode, err))
        return false;
    return disk_make_dir(path, mode, err) || file_is_dir(path);
}

bool disk_rename(const char *from, const char *to, errinfo *err) {
    return move_into_place(from, to, err) && sync_parent(to, err);
}

bool disk_symlink(const char *target, const char *path, errinfo *err) {
    if (!may("symlink", path) || symlink(target, path) != 0)
        return outage_error(err, path, "cannot create the link %s", path);
    return true;
}

bool disk_remove(const char *path, errinfo *err) {
    if (may("remove", path) && remove(path) == 0)
        return true;
    outage_note(path);
    return errno == ENOENT || error_system(err, "cannot remove %s", path);
}

bool disk_remove_tree(const char *path, errinfo *err) {
    struct stat info;
    AUTO_STRVEC names = {0};
    if (lstat(path, &info) == 0 && S_ISDIR(info.st_mode) && !file_list(path, &names, err))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        if (!disk_remove_tree(child, err))
            return false;
    }
    return disk_remove(path, err);
}

bool disk_exceeds_quota(const char *dir, int64_t count) {
    AUTO_FREE char *path = str_format("%s/.room.%016" PRIx64 ".tmp", dir, random_bits());
    struct statfs volume;
    /* That would take memory. */
    if (statfs(dir, &volume) != 0 || volume.f_type == TMPFS_MAGIC)
        return false;
    AUTO_CLOSE int fd = disk_open(path, O_WRONLY | O_CREAT | O_EXCL, DISK_PRIVATE, NULL);
    return (fd < 0 || (disk_remove(path, NULL) && fallocate(fd, 0, 0, count) != 0)) &&
           (errno == EDQUOT || errno == ENOSPC);
}

int64_t disk_free_bytes(const char *path) {
    struct statvfs space;
    if (statvfs(path, &space) == 0)
        return space.f_blocks ? (int64_t)(space.f_bavail * space.f_frsize) : -1;
    bool is_absent = errno == ENOENT;
    AUTO_FREE char *parent = path_parent(path);
    return is_absent && strcmp(parent, path) != 0 ? disk_free_bytes(parent) : -1;
}
