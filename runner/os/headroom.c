#include "os/headroom.h"

#include "base/str.h"
#include "os/file.h"

#include <string.h>

typedef struct {
    const char *mount, *limit, *usage, *reclaimable;
} cgroup_dialect;

static const cgroup_dialect VERSION_1 = {"/sys/fs/cgroup/memory", "memory.limit_in_bytes",
                                         "memory.usage_in_bytes", "total_inactive_file "};
static const cgroup_dialect VERSION_2 = {"/sys/fs/cgroup", "memory.max", "memory.current",
                                         "inactive_file "};

/* More than any host has, so that sums cannot overflow. Version 1 writes "no limit" as 8 EiB. */
#define LARGEST_FIGURE ((int64_t)1 << 51)

/* The number after the line's first word, which is `label`; "" for a file of one number. */
static opt_int read_figure(const char *folder, const char *file, const char *label) {
    AUTO_FREE char *path = str_format("%s/%s", folder, file);
    AUTO_FREE char *text = file_read_word(path);
    for (char *rest = text; rest;) {
        const char *figure = str_after(strsep(&rest, "\n"), label);
        if (!figure || !char_is_digit(figure[strspn(figure, " ")]))
            continue;
        int64_t value = strtoll(figure, NULL, 10);
        return known_int(value < LARGEST_FIGURE ? value : LARGEST_FIGURE);
    }
    return (opt_int){0};
}

static opt_int host_headroom(const char *root) {
    opt_int kib = read_figure(root, "proc/meminfo", "MemAvailable:");
    if (!kib.known) { /* before Linux 3.14 */
        kib = read_figure(root, "proc/meminfo", "MemFree:");
        kib.value += read_figure(root, "proc/meminfo", "Inactive(file):").value;
    }
    kib.value *= 1024;
    return kib;
}

/* The group's own limit counts, and so does that of each group above it. */
static void apply_limits(const char *root, const cgroup_dialect *dialect, char *group,
                         opt_int *room) {
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        AUTO_FREE char *folder = str_format("%s%s%s", root, dialect->mount, group);
        opt_int limit = read_figure(folder, dialect->limit, "");
        int64_t used = read_figure(folder, dialect->usage, "").value -
                       read_figure(folder, "memory.stat", dialect->reclaimable).value;
        int64_t left = used > limit.value ? 0 : limit.value - (used > 0 ? used : 0);
        if (limit.known && (!room->known || left < room->value))
            *room = known_int(left);
    }
}

opt_int headroom_bytes(const char *root) {
    opt_int room = host_headroom(root);
    AUTO_FREE char *path = str_format("%s/proc/self/cgroup", root);
    AUTO_FREE char *groups = file_read_word(path);
    for (char *rest = groups; rest;) {
        char *group = strsep(&rest, "\n");
        strsep(&group, ":");
        const char *controllers = strsep(&group, ":");
        if (group && (!*controllers || strstr(controllers, "memory")))
            apply_limits(root, *controllers ? &VERSION_1 : &VERSION_2, group, &room);
    }
    return room;
}
