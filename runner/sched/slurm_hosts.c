/* Slurm's short form of a list of nodes: "gpu[01-03,7],rack[1-2]n[1-4]". */
#include "sched/parse.h"

#include "base/str.h"

#include <string.h>

enum { NAME_LIMIT = 255, MAX_DIGITS = 9 };

typedef struct {
    long first, last;
    int width;
} host_range;

static bool read_number(const char **cursor, long *value) {
    size_t digits = strspn(*cursor, "0123456789");
    if (digits == 0 || digits > MAX_DIGITS)
        return false;
    *value = strtol(*cursor, NULL, 10);
    *cursor += digits;
    return true;
}

/* Reads "7" or "01-03", leaving the cursor on the comma or bracket that follows. */
static bool read_range(const char **cursor, host_range *range) {
    const char *start = *cursor;
    if (!read_number(cursor, &range->first))
        return false;
    range->width = (int)(*cursor - start);
    range->last = range->first;
    if (**cursor == '-') {
        ++*cursor;
        if (!read_number(cursor, &range->last))
            return false;
    }
    return range->first <= range->last && (**cursor == ',' || **cursor == ']');
}

/* Adds every name that starts with `name` and goes on as `pattern` says. */
static bool expand(buffer *name, const char *pattern, strvec *hosts) {
    size_t plain = strcspn(pattern, "[]");
    buffer_add(name, pattern, plain);
    const char *cursor = pattern + plain;
    if (name->length > NAME_LIMIT || hosts->count >= SCHED_MAX_NODES)
        return false;
    if (!*cursor) {
        strvec_add(hosts, buffer_text(name));
        return true;
    }
    const char *end = strchr(cursor, ']');
    size_t stem = name->length;
    if (*cursor != '[' || !end)
        return false;
    while (cursor < end) {
        host_range range = {0};
        cursor++;
        if (!read_range(&cursor, &range))
            return false;
        for (long number = range.first; number <= range.last; number++) {
            buffer_truncate(name, stem);
            buffer_addf(name, "%0*ld", range.width, number);
            if (!expand(name, end + 1, hosts))
                return false;
        }
    }
    return true;
}

static size_t item_length(const char *list) {
    size_t length = 0;
    for (bool inside = false; list[length] && (inside || list[length] != ','); length++)
        inside = list[length] == '[' || (inside && list[length] != ']');
    return length;
}

bool slurm_parse_hosts(const char *list, strvec *hosts, errinfo *err) {
    for (const char *rest = list; *rest;) {
        size_t length = item_length(rest);
        AUTO_FREE char *item = str_ndup(rest, length);
        AUTO_BUFFER name = {0};
        if (length > 0 && !expand(&name, item, hosts))
            return error_fail(
                err, "\"%.200s\" is not a list of at most %d nodes with names of up to %d bytes",
                list, SCHED_MAX_NODES, NAME_LIMIT);
        rest += length + (rest[length] != '\0');
    }
    return true;
}
