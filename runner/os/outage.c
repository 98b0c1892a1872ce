#include "os/outage.h"

#include "base/str.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MOST_GUARDS = 8 };

typedef struct {
    char *dir, *volume;
    bool was_mounted;
} guard;

static struct {
    guard guards[MOST_GUARDS]; /* once it is full, a new one replaces the last */
    size_t guard_count;
    uint64_t count;
    int last_error;
    bool halts;
    uint64_t halts_after; /* a count */
    int table_fd;         /* tells of changes to the mounts */
    pid_t table_owner;
} known;

static const char table_path[] = "/proc/self/mountinfo";

bool outage_is_cause(int error) {
    static const int causes[] = {EIO,         ESTALE,       ETIMEDOUT,    ENOTCONN,  ECONNABORTED,
                                 ECONNRESET,  ECONNREFUSED, EHOSTUNREACH, EHOSTDOWN, ENETDOWN,
                                 ENETUNREACH, ENETRESET,    ESHUTDOWN,    EREMOTEIO, ECOMM,
                                 ENOMEDIUM,   EKEYEXPIRED,  ENOKEY,       ENOLINK};
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (error == causes[i])
            return true;
    return false;
}

typedef struct {
    FILE *table;
    char *line;
    size_t room;
    int64_t id;
    const char *point, *type;
} mount_reader;

static void close_reader(mount_reader *reader) {
    if (reader->table)
        fclose(reader->table);
    free(reader->line);
}

/* The kernel writes white space and backslashes as \ and three octal digits. */
static const char *unescaped(char *text) {
    char *to = text;
    for (const char *from = text; *from; from++, to++) {
        bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to = (char)(is_escape ? (from[1] & 3) << 6 | (from[2] & 7) << 3 | (from[3] & 7) : *from);
        from += is_escape ? 3 : 0;
    }
    *to = '\0';
    return text;
}

/* The fields are those of proc(5). */
static bool next_mount(mount_reader *reader) {
    enum { FIELDS_BEFORE_POINT = 4 };
    while (reader->table && getline(&reader->line, &reader->room, reader->table) > 0) {
        char *rest = reader->line;
        char *type = strstr(rest, " - ");
        reader->id = strtoll(rest, NULL, 10);
        for (int i = 0; i < FIELDS_BEFORE_POINT; i++)
            strsep(&rest, " ");
        if (!type || !rest)
            continue;
        type += strlen(" - ");
        reader->type = strsep(&type, " ");
        reader->point = unescaped(strsep(&rest, " "));
        return true;
    }
    return false;
}

static bool is_within(const char *path, const char *dir) {
    const char *rest = str_after(path, dir);
    return rest && (!*rest || *rest == '/' || str_ends_with(dir, "/"));
}

char *outage_volume_at(const char *path) {
    AUTO(close_reader) mount_reader reader = {.table = fopen(table_path, "re")};
    char *volume = NULL;
    size_t longest = 0;
    while (next_mount(&reader)) {
        if (!is_within(path, reader.point) || strlen(reader.point) < longest)
            continue;
        longest = strlen(reader.point);
        free(volume);
        volume = str_format("%s %s", reader.type, reader.point);
    }
    return volume;
}

int64_t outage_mount_id(const char *volume) {
    AUTO(close_reader) mount_reader reader = {.table = fopen(table_path, "re")};
    int64_t id = reader.table ? -1 : 0;
    while (next_mount(&reader)) {
        const char *rest = str_after(volume, reader.type);
        if (rest && *rest == ' ' && str_equal(rest + 1, reader.point))
            id = reader.id;
    }
    return id;
}

void outage_guard(const char *dir, const char *volume) {
    /* The root cannot be away. */
    if (!volume || str_ends_with(volume, " /"))
        return;
    size_t at = 0;
    while (at < known.guard_count && !str_equal(known.guards[at].dir, dir))
        at++;
    if (at == known.guard_count && at < MOST_GUARDS)
        known.guard_count++;
    guard *slot = &known.guards[at < MOST_GUARDS ? at : MOST_GUARDS - 1];
    str_replace(&slot->dir, dir);
    str_replace(&slot->volume, volume);
    slot->was_mounted = false;
}

/* Files are missing all the time, so the table is read only when it has changed. A child has
 * closed its parent's descriptor, or would take the news from it. */
static bool mounts_have_changed(void) {
    if (known.table_owner == getpid())
        return poll(&(struct pollfd){known.table_fd, POLLPRI, 0}, 1, 0) != 0;
    known.table_owner = getpid();
    known.table_fd = open(table_path, O_RDONLY | O_CLOEXEC);
    return true;
}

static bool is_unmounted(const char *path) {
    for (size_t i = 0; i < known.guard_count; i++) {
        guard *g = &known.guards[i];
        if (!is_within(path, g->dir))
            continue;
        bool changed = mounts_have_changed();
        for (size_t other = 0; changed && other < known.guard_count; other++)
            known.guards[other].was_mounted = false;
        g->was_mounted = g->was_mounted || outage_mount_id(g->volume) >= 0;
        if (!g->was_mounted)
            return true;
    }
    return false;
}

void outage_note(const char *path) {
    int error = errno;
    if (error == ENOENT && path && is_unmounted(path))
        error = ENOMEDIUM;
    if (outage_is_cause(error)) {
        known.count++;
        known.last_error = error;
    }
    errno = error;
}

uint64_t outage_count(void) {
    return known.count;
}

int outage_last_error(void) {
    return known.last_error;
}

void outage_make_good(uint64_t count) {
    known.count = count;
}

void outage_halt_changes(void) {
    known.halts = true;
    known.halts_after = known.count;
}

bool outage_allows_changes(void) {
    if (!known.halts || known.count == known.halts_after)
        return true;
    errno = known.last_error;
    return false;
}
