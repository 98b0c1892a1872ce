/* It asks the kernel directly: the C library's functions may be wrapped, by this library too, and
 * are points at which a thread can be cancelled. */
#include "helpers/observer/notes.h"

#include "helpers/observer/budget.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* Keeps the large frames out of the calls that note nothing. */
#define SELDOM __attribute__((noinline))

enum { STEM_LIMIT = 2048, LARGE_RECORD = 16 << 20 };

typedef struct {
    char path[STEM_LIMIT + sizeof OBSERVER_WRITES];
    int64_t limit;
    atomic_bool is_open;
} record_file;

static record_file writes, reads;
static atomic_bool has_loader;
static char log_path[STEM_LIMIT + sizeof OBSERVER_LOG];
static FILE *standard_output;

typedef struct {
    record_kind kind;
    struct stat info;
    size_t first, second;
    char paths[RECORD_PATHS_LIMIT];
} note;

static bool look_at(int dir, const char *path, int flags, struct stat *info) {
    return syscall(SYS_newfstatat, dir, path, info, flags) == 0;
}

static int open_quietly(int dir, const char *path, int flags) {
    return (int)syscall(SYS_openat, dir, path, flags | O_CLOEXEC, 0);
}

static char *put_number(char *to, uint64_t value) {
    size_t digits = 1;
    for (uint64_t rest = value; rest >= 10; rest /= 10)
        digits++;
    for (size_t i = digits; i-- > 0; value /= 10)
        to[i] = (char)('0' + value % 10);
    return to + digits;
}

static uint64_t nanoseconds(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static uint64_t log_length(uint64_t *tail) {
    struct stat log;
    struct stat output;
    if (!look_at(AT_FDCWD, log_path, 0, &log))
        return 0;
    bool leads_to_log = look_at(STDOUT_FILENO, "", AT_EMPTY_PATH, &output) &&
                        output.st_ino == log.st_ino && output.st_dev == log.st_dev;
    size_t held = leads_to_log ? __fpending(standard_output) : 0;
#ifdef __GLIBC__
    const char *start = held ? standard_output->_IO_write_base : NULL;
    if (start && standard_output->_IO_write_ptr == start + held)
        *tail = record_tail(start, held);
#else
    (void)tail;
#endif
    return (uint64_t)log.st_size + held;
}

/* A write beyond the process's limit on file sizes would kill it. Half is left, as other processes
 * append meanwhile. */
static bool has_room(record_file *file, int64_t size) {
    struct rlimit most;
    if (syscall(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &most) != 0)
        return false;
    if (size >= LARGE_RECORD)
        budget_tighten();
    if (size >= file->limit)
        file->is_open = false;
    return file->is_open && (rlim_t)size + RECORD_PATHS_LIMIT < most.rlim_cur / 2;
}

static void append(record_file *file, note *n) {
    struct timespec now = {0};
    syscall(SYS_clock_gettime, CLOCK_REALTIME, &now);
    enum { LOG = 2 };
    uint64_t tail = 0;
    const uint64_t numbers[] = {nanoseconds(now), (uint64_t)syscall(SYS_getpid), log_length(&tail),
                                n->info.st_ino,   nanoseconds(n->info.st_ctim),  n->first,
                                n->second};
    char head[2 + 21 * (1 + sizeof numbers / sizeof *numbers)] = {'\0', (char)n->kind};
    char *end = head + 2;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        end = put_number(end, numbers[i]);
        if (i == LOG && tail) {
            *end++ = ':';
            end = put_number(end, tail);
        }
        *end++ = ' ';
    }
    struct iovec parts[] = {
        {head, (size_t)(end - head)}, {n->paths, n->first + n->second}, {"\n", 1}};
    int fd = open_quietly(AT_FDCWD, file->path, O_WRONLY | O_APPEND);
    if (fd < 0)
        return;
    struct stat info;
    if (look_at(fd, "", AT_EMPTY_PATH, &info) && S_ISREG(info.st_mode) &&
        !(has_room(file, info.st_size) && syscall(SYS_writev, fd, parts, 3) > 0))
        syscall(SYS_fchmod, fd, RECORD_LOSSY_MODE);
    syscall(SYS_close, fd);
}

/* These two return the length, or 0 if the path is unknown or does not fit. */
static size_t path_of_descriptor(int fd, char *to, size_t room) {
    char link[40] = "/proc/self/fd/";
    put_number(link + strlen(link), (uint64_t)fd);
    long length = syscall(SYS_readlinkat, AT_FDCWD, link, to, room);
    if (length <= 0 || (size_t)length >= room || to[0] != '/')
        return 0;
    to[length] = '\0';
    return (size_t)length;
}

static size_t path_of_name(int dir, const char *path, char *to, size_t room) {
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/')
        end--;
    size_t start = end;
    while (start > 0 && path[start - 1] != '/')
        start--;
    if (start == end || start + 2 > room)
        return 0;
    memcpy(to, path, start);
    memcpy(to + start, ".", 2);
    int folder = open_quietly(dir, to, O_PATH);
    if (folder < 0)
        return 0;
    size_t length = path_of_descriptor(folder, to, room);
    syscall(SYS_close, folder);
    if (!length || length + 1 + end - start >= room)
        return 0;
    if (length > 1)
        to[length++] = '/';
    memcpy(to + length, path + start, end - start);
    length += end - start;
    to[length] = '\0';
    return length;
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Whether a path, as given or resolved, is of no interest. */
static bool is_dull(record_kind kind, const char *path) {
    static const char *const systems[] = {"/etc/", "/lib/", "/usr/lib", "/usr/share/", NULL};
    static const char *const endings[] = {".py",  ".pyc", ".so",   ".sh",   ".class", ".jar",
                                          ".jpg", ".JPG", ".jpeg", ".JPEG", ".png",   ".webp",
                                          ".wav", ".mp3", ".flac", ".mp4",  NULL};
    if (starts_with(path, "/sys/") || strstr(path, "/__pycache__") ||
        (starts_with(path, "/proc/") && !strstr(path, "/fd/")))
        return true;
    if (kind != RECORD_READ)
        return false;
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && endings[i]; i++)
        if (strcmp(dot, endings[i]) == 0)
            return true;
    for (size_t i = 0; systems[i]; i++)
        if (starts_with(path, systems[i]))
            return true;
    return strstr(path, "/site-packages/") || strstr(path, "/dist-packages/");
}

/* What cannot be noted becomes a note that something is missing. */
static void finish(record_file *file, note *n, bool is_whole) {
    if (!is_whole) {
        n->kind = RECORD_OVERFLOW;
        n->second = 0;
    }
    append(file, n);
}

bool notes_ignore(const char *path, int flags) {
    return (flags & O_ACCMODE) == O_RDONLY &&
           (!reads.is_open || (has_loader && path && budget_is_spent(path)));
}

record_kind notes_foresee(int dir, const char *path, int flags) {
    if ((flags & O_ACCMODE) == O_RDONLY)
        return RECORD_READ;
    if (flags & O_CREAT) {
        int saved = errno;
        struct stat info;
        bool is_new = (flags & O_EXCL) ||
                      (writes.is_open && !look_at(dir, path, 0, &info) && errno == ENOENT);
        errno = saved;
        if (is_new)
            return RECORD_CREATED;
    }
    return flags & O_TRUNC    ? RECORD_TRUNCATED
           : flags & O_APPEND ? RECORD_APPENDED
                              : RECORD_MODIFIED;
}

static SELDOM void write_open(record_file *file, record_kind kind, int fd, budget_answer answer) {
    int saved = errno;
    note n = {.kind = kind};
    if (look_at(fd, "", AT_EMPTY_PATH, &n.info) && S_ISREG(n.info.st_mode) && n.info.st_nlink) {
        n.first = path_of_descriptor(fd, n.paths, sizeof n.paths);
        if (!n.first || !is_dull(kind, n.paths))
            finish(file, &n, n.first && answer == BUDGET_GRANTED);
    }
    errno = saved;
}

void note_open(record_kind kind, const char *path, int fd) {
    record_file *file = kind == RECORD_READ ? &reads : &writes;
    budget_answer answer = file->is_open ? budget_ask(kind, path) : BUDGET_REFUSED;
    if (answer == BUDGET_LAST && kind == RECORD_READ)
        has_loader = true;
    if (answer != BUDGET_REFUSED && !is_dull(kind, path))
        write_open(file, kind, fd, answer);
}

static SELDOM void write_names(record_kind kind, int dir, const char *path, int second_dir,
                               const char *second, budget_answer answer) {
    int saved = errno;
    note n = {.kind = kind};
    n.first = path_of_name(dir, path, n.paths, sizeof n.paths);
    if (n.first && second)
        n.second = path_of_name(second_dir, second, n.paths + n.first, sizeof n.paths - n.first);
    if (kind != RECORD_REMOVED)
        look_at(second ? second_dir : dir, second ? second : path, AT_SYMLINK_NOFOLLOW, &n.info);
    finish(&writes, &n, n.first && (n.second || !second) && answer == BUDGET_GRANTED);
    errno = saved;
}

void note_pair(record_kind kind, int from_dir, const char *from, int to_dir, const char *to) {
    const char *path = to ? to : from;
    budget_answer answer = writes.is_open ? budget_ask(kind, path) : BUDGET_REFUSED;
    /* A removal that is left out hides no file. */
    if (answer == BUDGET_LAST && kind == RECORD_REMOVED)
        return;
    if (answer != BUDGET_REFUSED && !is_dull(kind, path))
        write_names(kind, from_dir, from, to_dir, to, answer);
}

void note_name(record_kind kind, int dir, const char *path) {
    note_pair(kind, dir, path, AT_FDCWD, NULL);
}

static bool passes_observer_on(char *const *environment) {
    bool preloads = false;
    bool names_record = false;
    for (; environment && *environment; environment++) {
        preloads |=
            starts_with(*environment, "LD_PRELOAD=") && strstr(*environment, OBSERVER_LIBRARY);
        names_record |= starts_with(*environment, OBSERVER_VARIABLE "=");
    }
    return preloads && names_record;
}

typedef union {
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr parts[16];
    };
    char bytes[4096];
} program_head;

static void read_head(const char *path, program_head *head) {
    int fd = open_quietly(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return;
    syscall(SYS_read, fd, head, sizeof *head);
    syscall(SYS_close, fd);
}

/* A program that names no loader. */
static SELDOM bool is_static(const char *path) {
    program_head head = {0};
    read_head(path, &head);
    for (size_t i = 0; i < head.file.e_phnum && i < 16; i++)
        if (head.parts[i].p_type == PT_INTERP)
            return false;
    return memcmp(head.file.e_ident, ELFMAG, SELFMAG) == 0;
}

static bool is_called(const char *path, const char *const *names) {
    const char *slash = strrchr(path, '/');
    for (; *names; names++)
        if (strcmp(slash ? slash + 1 : path, *names) == 0)
            return true;
    return false;
}

/* Libraries start these by themselves, and they save no model. */
static const char *const harmless[] = {"ldconfig",  "ldconfig.real", "wandb-core",
                                       "gpu_stats", "git-lfs",       NULL};

void note_program(const char *path, char *const *environment) {
    int saved = errno;
    struct stat info;
    if (writes.is_open && look_at(AT_FDCWD, path, 0, &info) && S_ISREG(info.st_mode) &&
        !is_called(path, harmless) && (!passes_observer_on(environment) || is_static(path)))
        note_name(RECORD_UNSEEN, AT_FDCWD, path);
    errno = saved;
}

/* Not getenv, of which a shell has its own. "" if it is unset. */
static const char *variable_after(const char *name_and_sign) {
    for (char **variable = environ; variable && *variable; variable++)
        if (starts_with(*variable, name_and_sign))
            return *variable + strlen(name_and_sign);
    return "";
}

/* Go, in which docker and apptainer are written, asks the kernel directly. The others run commands
 * elsewhere. */
static void note_own_program(void) {
    static const char *const relays[] = {"ssh", "pdsh", "srun", NULL};
    static const char go_note[] = "\4\0\0\0Go\0";
    char path[STEM_LIMIT] = "";
    program_head head = {0};
    syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, sizeof path - 1);
    read_head(path, &head);
    if (is_called(path, relays) ||
        (memmem(head.bytes, sizeof head, go_note, sizeof go_note) && !is_called(path, harmless) &&
         !*variable_after(OBSERVER_INSIDE "=")))
        note_name(RECORD_UNSEEN, AT_FDCWD, path);
}

static void name_file(char *to, const char *stem, const char *ending) {
    memcpy(stpcpy(to, stem), ending, strlen(ending) + 1);
}

void notes_start(void) {
    const char *stem = variable_after(OBSERVER_VARIABLE "=");
    if (!*stem || strlen(stem) >= STEM_LIMIT)
        return;
    name_file(writes.path, stem, OBSERVER_WRITES);
    name_file(reads.path, stem, OBSERVER_READS);
    name_file(log_path, stem, OBSERVER_LOG);
    standard_output = stdout;
    writes.limit = RECORD_WRITES_LIMIT;
    reads.limit = RECORD_READS_LIMIT;
    struct stat info;
    if (!look_at(AT_FDCWD, writes.path, 0, &info))
        return;
    writes.is_open = reads.is_open = true;
    if (info.st_size == 0)
        append(&writes, &(note){.kind = RECORD_LOADED});
    note_own_program();
}
