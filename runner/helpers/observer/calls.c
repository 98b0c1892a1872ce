/* The C library's functions that the observer stands in for. Each passes the call on, and then
 * notes what it did. */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE

#include "helpers/observer/notes.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses) */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

/* What programs built with _FORTIFY_SOURCE call. */
int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);
int __openat_2(int dir, const char *path, int flags);
int __openat64_2(int dir, const char *path, int flags);

/* clang-format off */
#define CALLS(X)                                                                                   \
    X(open) X(open64) X(openat) X(openat64) X(__open_2) X(__open64_2) X(__openat_2)                \
    X(__openat64_2) X(creat) X(creat64) X(fopen) X(fopen64) X(freopen) X(freopen64)                \
    X(mkstemp) X(mkstemp64) X(mkostemp) X(mkostemp64) X(mkstemps) X(mkstemps64) X(mkostemps)       \
    X(mkostemps64) X(mkdtemp) X(mkdir) X(mkdirat) X(rename) X(renameat) X(renameat2) X(link)       \
    X(linkat) X(symlink) X(symlinkat) X(unlink) X(unlinkat) X(remove) X(rmdir) X(execve) X(execv)  \
    X(execvp)
/* clang-format on */

#define DECLARE(name) __typeof__(name) *name;
static struct { CALLS(DECLARE) } next;

/* All at once, since dlsym is not safe in a signal handler or after a fork. */
static void find_next(void) {
    int saved = errno;
#define FIND(name) next.name = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);
    CALLS(FIND)
    /* musl has no separate functions for large files. */
#define OR_PLAIN(name) next.name##64 = next.name##64 ? next.name##64 : next.name;
    OR_PLAIN(creat)
    OR_PLAIN(fopen)
    OR_PLAIN(freopen)
    OR_PLAIN(mkstemp)
    OR_PLAIN(mkostemp)
    OR_PLAIN(mkstemps)
    OR_PLAIN(mkostemps)
    dlerror();
    errno = saved;
}

/* Another library's constructor can call before this one's has run. */
#define NEXT(name) (next.execvp ? (void)0 : find_next(), next.name)

__attribute__((constructor)) static void start(void) {
    int saved = errno;
    find_next();
    notes_start();
    errno = saved;
}

/* AddressSanitizer would end a program in which another library comes before its own. */
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void) {
    return "verify_asan_link_order=0";
}

static int opened(record_kind kind, const char *path, int flags, int fd) {
    if (fd >= 0 && !(flags & (O_PATH | O_DIRECTORY)))
        note_open(kind, path, fd);
    return fd;
}

/* An allocator may open a file while it starts, and dlsym may allocate. So until the constructor
 * has run, these go straight to the kernel. A loader's reads are passed on as a tail call: the way
 * back from the kernel costs more than all the rest. */
#define OPEN_WITH(name, dir, mode, ...)                                                            \
    if (next.name && notes_ignore(path, flags))                                                    \
        return next.name(__VA_ARGS__);                                                             \
    record_kind kind = notes_foresee(dir, path, flags);                                            \
    return opened(kind, path, flags,                                                               \
                  next.name ? next.name(__VA_ARGS__)                                               \
                            : (int)syscall(SYS_openat, dir, path, flags, mode))

/* A variadic function makes no tail call. The mode is in the same register either way, and is
 * only passed on. */
#define OPENS(size)                                                                                \
    EXPORTED int observed_open##size(const char *, int, mode_t) __asm__("open" #size);             \
    int observed_open##size(const char *path, int flags, mode_t mode) {                            \
        OPEN_WITH(open##size, AT_FDCWD, mode, path, flags, mode);                                  \
    }                                                                                              \
    EXPORTED int observed_openat##size(int, const char *, int, mode_t) __asm__("openat" #size);    \
    int observed_openat##size(int dir, const char *path, int flags, mode_t mode) {                 \
        OPEN_WITH(openat##size, dir, mode, dir, path, flags, mode);                                \
    }                                                                                              \
    EXPORTED int __open##size##_2(const char *path, int flags) {                                   \
        OPEN_WITH(__open##size##_2, AT_FDCWD, 0, path, flags);                                     \
    }                                                                                              \
    EXPORTED int __openat##size##_2(int dir, const char *path, int flags) {                        \
        OPEN_WITH(__openat##size##_2, dir, 0, dir, path, flags);                                   \
    }                                                                                              \
    EXPORTED int creat##size(const char *path, mode_t mode) {                                      \
        int flags = O_WRONLY | O_CREAT | O_TRUNC;                                                  \
        OPEN_WITH(creat##size, AT_FDCWD, mode, path, mode);                                        \
    }

OPENS()
OPENS(64)

static record_kind foresee_stream(const char *path, const char *mode) {
    int flags = mode[0] == 'w'      ? O_WRONLY | O_CREAT | O_TRUNC
                : mode[0] == 'a'    ? O_WRONLY | O_CREAT | O_APPEND
                : strchr(mode, '+') ? O_RDWR
                                    : O_RDONLY;
    return notes_foresee(AT_FDCWD, path, flags);
}

static FILE *stream_opened(record_kind kind, const char *path, FILE *stream) {
    if (stream && path)
        note_open(kind, path, fileno_unlocked(stream));
    return stream;
}

#define STREAMS(size)                                                                              \
    EXPORTED FILE *fopen##size(const char *path, const char *mode) {                               \
        record_kind kind = foresee_stream(path, mode);                                             \
        return stream_opened(kind, path, NEXT(fopen##size)(path, mode));                           \
    }                                                                                              \
    EXPORTED FILE *freopen##size(const char *path, const char *mode, FILE *stream) {               \
        record_kind kind = foresee_stream(path, mode);                                             \
        return stream_opened(kind, path, NEXT(freopen##size)(path, mode, stream));                 \
    }

STREAMS()
STREAMS(64)

#define TEMPORARIES(size)                                                                          \
    EXPORTED int mkstemp##size(char *path) {                                                       \
        return opened(RECORD_CREATED, path, 0, NEXT(mkstemp##size)(path));                         \
    }                                                                                              \
    EXPORTED int mkostemp##size(char *path, int flags) {                                           \
        return opened(RECORD_CREATED, path, 0, NEXT(mkostemp##size)(path, flags));                 \
    }                                                                                              \
    EXPORTED int mkstemps##size(char *path, int suffix) {                                          \
        return opened(RECORD_CREATED, path, 0, NEXT(mkstemps##size)(path, suffix));                \
    }                                                                                              \
    EXPORTED int mkostemps##size(char *path, int suffix, int flags) {                              \
        return opened(RECORD_CREATED, path, 0, NEXT(mkostemps##size)(path, suffix, flags));        \
    }

TEMPORARIES()
TEMPORARIES(64)

static int named(record_kind kind, int dir, const char *path, int result) {
    if (result == 0)
        note_name(kind, dir, path);
    return result;
}

EXPORTED char *mkdtemp(char *path) {
    char *made = NEXT(mkdtemp)(path);
    named(RECORD_FOLDER, AT_FDCWD, path, made ? 0 : -1);
    return made;
}

EXPORTED int mkdir(const char *path, mode_t mode) {
    return named(RECORD_FOLDER, AT_FDCWD, path, NEXT(mkdir)(path, mode));
}

EXPORTED int mkdirat(int dir, const char *path, mode_t mode) {
    return named(RECORD_FOLDER, dir, path, NEXT(mkdirat)(dir, path, mode));
}

EXPORTED int symlink(const char *target, const char *path) {
    return named(RECORD_SYMLINK, AT_FDCWD, path, NEXT(symlink)(target, path));
}

EXPORTED int symlinkat(const char *target, int dir, const char *path) {
    return named(RECORD_SYMLINK, dir, path, NEXT(symlinkat)(target, dir, path));
}

EXPORTED int unlink(const char *path) {
    return named(RECORD_REMOVED, AT_FDCWD, path, NEXT(unlink)(path));
}

EXPORTED int unlinkat(int dir, const char *path, int flags) {
    return named(RECORD_REMOVED, dir, path, NEXT(unlinkat)(dir, path, flags));
}

EXPORTED int remove(const char *path) {
    return named(RECORD_REMOVED, AT_FDCWD, path, NEXT(remove)(path));
}

EXPORTED int rmdir(const char *path) {
    return named(RECORD_REMOVED, AT_FDCWD, path, NEXT(rmdir)(path));
}

static int paired(record_kind kind, int from_dir, const char *from, int to_dir, const char *to,
                  int result) {
    if (result == 0)
        note_pair(kind, from_dir, from, to_dir, to);
    return result;
}

EXPORTED int rename(const char *from, const char *to) {
    return paired(RECORD_RENAMED, AT_FDCWD, from, AT_FDCWD, to, NEXT(rename)(from, to));
}

EXPORTED int renameat(int from_dir, const char *from, int to_dir, const char *to) {
    return paired(RECORD_RENAMED, from_dir, from, to_dir, to,
                  NEXT(renameat)(from_dir, from, to_dir, to));
}

/* Older C libraries lack it, and a program that looks for it finds this one. */
EXPORTED int renameat2(int from_dir, const char *from, int to_dir, const char *to, unsigned flags) {
    int result = NEXT(renameat2) ? next.renameat2(from_dir, from, to_dir, to, flags)
                                 : (int)syscall(SYS_renameat2, from_dir, from, to_dir, to, flags);
    return paired(flags & RENAME_EXCHANGE ? RECORD_EXCHANGED : RECORD_RENAMED, from_dir, from,
                  to_dir, to, result);
}

EXPORTED int link(const char *from, const char *to) {
    return paired(RECORD_LINKED, AT_FDCWD, from, AT_FDCWD, to, NEXT(link)(from, to));
}

EXPORTED int linkat(int from_dir, const char *from, int to_dir, const char *to, int flags) {
    return paired(RECORD_LINKED, from_dir, from, to_dir, to,
                  NEXT(linkat)(from_dir, from, to_dir, to, flags));
}

EXPORTED int execve(const char *path, char *const argv[], char *const environment[]) {
    note_program(path, environment);
    return NEXT(execve)(path, argv, environment);
}

EXPORTED int execv(const char *path, char *const argv[]) {
    note_program(path, environ);
    return NEXT(execv)(path, argv);
}

EXPORTED int execvp(const char *name, char *const argv[]) {
    if (strchr(name, '/'))
        note_program(name, environ);
    return NEXT(execvp)(name, argv);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */
