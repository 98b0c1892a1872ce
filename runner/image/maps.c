/* The lines of /proc/PID/maps and smaps. */
#include "image/internal.h"

#include <string.h>
#include <sys/sysmacros.h>

enum { MAPS_LIMIT = 256 << 20 };

static bool take_number(const char **text, int base, char after, uint64_t *value) {
    char *end = NULL;
    *value = strtoull(*text, &end, base);
    bool is_there = end != *text && *end == after;
    *text = end + is_there;
    return is_there;
}

bool mapping_parse(const char *line, mapping *found) {
    uint64_t major = 0, minor = 0;
    *found = (mapping){0};
    if (!take_number(&line, 16, '-', &found->start) || !take_number(&line, 16, ' ', &found->end) ||
        strcspn(line, " ") != strlen("rwxp"))
        return false;
    found->is_writable = line[1] == 'w';
    found->is_code = line[2] == 'x';
    found->is_shared = line[3] == 's';
    line += strlen("rwxp");
    if (!take_number(&line, 16, ' ', &found->offset) || !take_number(&line, 16, ':', &major) ||
        !take_number(&line, 16, ' ', &minor))
        return false;
    take_number(&line, 10, ' ', &found->inode);
    found->device = makedev((unsigned)major, (unsigned)minor);
    found->path = line + strspn(line, " ");
    found->is_deleted = str_ends_with(found->path, " (deleted)");
    return true;
}

bool mapping_is_file(const mapping *m) {
    static const char *const lookalikes[] = {"/dev/zero", "/memfd:", "/SYSV", "/anon_hugepage",
                                             "/[aio]"};
    for (size_t i = 0; i < COUNT_OF(lookalikes); i++)
        if (str_starts_with(m->path, lookalikes[i]))
            return false;
    return *m->path == '/';
}

bool maps_read(pid_t pid, const char *name, strvec *lines) {
    AUTO_BUFFER text = {0};
    bool is_whole = proc_read_file(pid, name, MAPS_LIMIT, &text);
    for (char *rest = text.data; rest && *rest;)
        strvec_add(lines, strsep(&rest, "\n"));
    return is_whole;
}
