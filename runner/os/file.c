#include "os/file.h"

#include "base/str.h"
#include "base/units.h"
#include "os/outage.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

void file_close(int *fd) {
    if (*fd >= 0) {
        int saved = errno;
        close(*fd);
        errno = saved;
    }
    *fd = -1;
}

int file_open(const char *path, errinfo *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        outage_error(err, path, "cannot read %s", path);
    return fd;
}

static bool refuse_size(const char *path, size_t limit, errinfo *err) {
    errno = EFBIG;
    return error_system(err, "%s is over the limit of %s", path, units_bytes((int64_t)limit).text);
}

bool file_read_fd(int fd, const char *path, size_t limit, buffer *out, errinfo *err) {
    size_t start = out->length;
    for (;;) {
        size_t chunk = out->length - start < 4096 ? 4096 : 65536;
        ssize_t got = read(fd, buffer_reserve(out, chunk), chunk);
        if (got == 0)
            return true;
        if (got < 0 && errno != EINTR)
            return outage_error(err, path, "cannot read %s", path);
        buffer_grew(out, got > 0 ? (size_t)got : 0);
        if (out->length - start > limit)
            return refuse_size(path, limit, err);
    }
}

bool file_read(const char *path, size_t limit, buffer *out, errinfo *err) {
    AUTO_CLOSE int fd = file_open(path, err);
    struct stat info;
    /* Only a large size is believed: a file in /sys claims a whole page, which may be 64 KiB. */
    if (fd >= 0 && fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && info.st_size > 1 << 20 &&
        (uint64_t)info.st_size > limit)
        return refuse_size(path, limit, err);
    return fd >= 0 && file_read_fd(fd, path, limit, out, err);
}

bool file_read_at(int fd, const char *path, int64_t offset, size_t count, buffer *out,
                  errinfo *err) {
    while (count) {
        ssize_t got = pread(fd, buffer_reserve(out, count), count, offset);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return outage_error(err, path, "cannot read %s", path);
        size_t added = got > 0 ? (size_t)got : 0;
        buffer_grew(out, added);
        offset += (int64_t)added;
        count -= added;
    }
    return true;
}

bool file_read_range(const char *path, int64_t offset, size_t count, buffer *out, errinfo *err) {
    AUTO_CLOSE int fd = file_open(path, err);
    return fd >= 0 && file_read_at(fd, path, offset, count, out, err);
}

char *file_read_word(const char *path) {
    AUTO_BUFFER content = {0};
    return file_read(path, 65536, &content, NULL) ? str_dup(str_trim(content.data)) : NULL;
}

char *file_read_link(const char *path) {
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    return length < 0 ? NULL : str_ndup(target, (size_t)length);
}

bool file_write_all(int fd, const void *bytes, size_t count) {
    for (size_t done = 0; done < count;) {
        ssize_t written = write(fd, (const char *)bytes + done, count - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

bool file_list(const char *dir, strvec *names, errinfo *err) {
    DIR *folder = opendir(dir);
    if (!folder)
        return outage_error(err, dir, "cannot list %s", dir);
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            break;
        if (!str_equal(entry->d_name, ".") && !str_equal(entry->d_name, ".."))
            strvec_add(names, entry->d_name);
    }
    bool ok = errno == 0 || outage_error(err, dir, "cannot list %s", dir);
    closedir(folder);
    return ok;
}

static bool noted(int result, const char *path) {
    if (result != 0)
        outage_note(path);
    return result == 0;
}

bool file_stat(const char *path, struct stat *info) {
    return noted(stat(path, info), path);
}

bool file_lstat(const char *path, struct stat *info) {
    return noted(lstat(path, info), path);
}

bool file_exists(const char *path) {
    struct stat info;
    return file_lstat(path, &info);
}

bool file_is_dir(const char *path) {
    struct stat info;
    return file_stat(path, &info) && S_ISDIR(info.st_mode);
}

bool file_is_absent(const char *path) {
    return !file_exists(path) && (errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG);
}

int64_t file_size(const char *path) {
    struct stat info;
    return file_stat(path, &info) ? info.st_size : -1;
}

double file_modified(const struct stat *info) {
    return (double)info->st_mtim.tv_sec + (double)info->st_mtim.tv_nsec / 1e9;
}
