/* Preloaded, has every other opening of a file for reading fail as on a restless file server, if
 * its name ends with STALE_DOUBLE. */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool fails(const char *file, int oflag) {
    static bool failed;
    const char *ending = getenv("STALE_DOUBLE");
    if (!ending || (oflag & O_ACCMODE) != O_RDONLY || strlen(file) < strlen(ending) ||
        strcmp(file + strlen(file) - strlen(ending), ending) != 0)
        return false;
    failed = !failed;
    return failed;
}

int open(const char *file, int oflag, ...) {
    va_list rest;
    va_start(rest, oflag);
    mode_t mode = oflag & O_CREAT || (oflag & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (!fails(file, oflag))
        return (int)syscall(SYS_openat, AT_FDCWD, file, oflag, mode);
    errno = ESTALE;
    return -1;
}

int open64(const char *file, int oflag, ...) __attribute__((alias("open")));
