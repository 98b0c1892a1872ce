/* Reading files and folders. Changing them is os/disk.h's job. */
#pragma once

#include "base/buffer.h"
#include "base/strvec.h"

#include <stdint.h>
#include <sys/stat.h>

/* Closes *fd unless it is -1, and sets it to -1. */
void file_close(int *fd);
#define AUTO_CLOSE AUTO(file_close)

/* For reading, close-on-exec; -1 on failure. */
int file_open(const char *path, errinfo *err);
/* Appends a whole file. One longer than `limit` fails with EFBIG. */
bool file_read(const char *path, size_t limit, buffer *out, errinfo *err);
bool file_read_fd(int fd, const char *path, size_t limit, buffer *out, errinfo *err);
/* Appends up to `count` bytes from `offset`; fewer only at the end of the file. */
bool file_read_range(const char *path, int64_t offset, size_t count, buffer *out, errinfo *err);
bool file_read_at(int fd, const char *path, int64_t offset, size_t count, buffer *out,
                  errinfo *err);
/* The trimmed content of a small file, such as one in /sys; NULL if it cannot be read. */
char *file_read_word(const char *path);
/* Where a symbolic link points; NULL if it is none. */
char *file_read_link(const char *path);
/* For pipes, sockets and terminals. False with errno set. */
bool file_write_all(int fd, const void *bytes, size_t count);

/* Appends a folder's names, in no order, without "." and "..". */
bool file_list(const char *dir, strvec *names, errinfo *err);
/* stat and lstat, with a failure reported to os/outage.h. */
bool file_stat(const char *path, struct stat *info);
bool file_lstat(const char *path, struct stat *info);
/* True of a dangling link too. If false, errno says why. */
bool file_exists(const char *path);
bool file_is_dir(const char *path);
/* Whether the system says that there is none, and does not just fail to answer. */
bool file_is_absent(const char *path);
/* -1 if it is not there. */
int64_t file_size(const char *path);
/* Unix time of the last change of content. */
double file_modified(const struct stat *info);
