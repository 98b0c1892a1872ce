#include "base/str.h"
#include "base/workspace.h"
#include "observe/internal.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

enum { TIME, PID, LOG, INODE, STAMP, FIRST, SECOND, NUMBER_COUNT };

static bool take_number(const char **at, const char *end, char after, uint64_t *value) {
    const char *start = *at;
    for (*value = 0; *at < end && char_is_digit(**at); ++*at)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, (uint64_t)(**at - '0'), value))
            return false;
    return *at > start && *at < end && *(*at)++ == after;
}

/* What a trainer writes among its frozen code goes to the project, and is known by that name. */
static char *project_path(const char *text, size_t length) {
    static const char shelf[] = "/" WORKSPACE_FROZEN "/";
    AUTO_FREE char *path = str_ndup(text, length);
    const char *id = strstr(path, shelf);
    const char *rest = id ? strchr(id + strlen(shelf), '/') : NULL;
    return rest ? str_dup(rest) : TAKE(path);
}

static bool is_path(const char *text, size_t length) {
    return length > 1 && text[0] == '/' && text[length - 1] != '/' &&
           !memmem(text, length, "//", 2);
}

static int64_t as_signed(uint64_t value) {
    return (int64_t)(value & INT64_MAX);
}

bool observer_record_parse(const char *bytes, size_t length, observer_record *record) {
    if (length < 2 || bytes[length - 1] != '\n')
        return false;
    const char *at = bytes + 1;
    const char *end = bytes + length - 1;
    uint64_t numbers[NUMBER_COUNT], tail = 0;
    for (size_t i = 0; i < NUMBER_COUNT; i++) {
        const char *start = at;
        bool has_tail = i == LOG && take_number(&at, end, ':', &numbers[i]);
        at = has_tail ? at : start;
        if (!take_number(&at, end, ' ', has_tail ? &tail : &numbers[i]))
            return false;
    }
    record_kind kind = (record_kind)bytes[0];
    uint64_t first = numbers[FIRST];
    uint64_t second = numbers[SECOND];
    size_t rest = (size_t)(end - at);
    bool has_two = kind == RECORD_RENAMED || kind == RECORD_EXCHANGED || kind == RECORD_LINKED ||
                   kind == RECORD_MOUNTED;
    bool may_have_none = kind == RECORD_LOADED || kind == RECORD_OVERFLOW;
    if (rest > RECORD_PATHS_LIMIT || first > rest || second != rest - first ||
        !(first ? is_path(at, first) : may_have_none) ||
        (has_two ? !is_path(at + first, second) : second > 0))
        return false;
    *record = (observer_record){
        .kind = kind,
        .nanoseconds = as_signed(numbers[TIME]),
        .at = {.time = (double)numbers[TIME] / 1e9,
               .pid = as_signed(numbers[PID]),
               .log_length = as_signed(numbers[LOG]),
               .log_tail = as_signed(tail)},
        .inode = numbers[INODE],
        .stamp = as_signed(numbers[STAMP]),
        .path = first ? project_path(at, first) : NULL,
        .second = second ? project_path(at + first, second) : NULL,
    };
    return true;
}

void observe_format_record(buffer *records, const char *path, double time) {
    struct stat info = {0};
    if (path && lstat(path, &info) != 0)
        return;
    record_kind kind = !path                   ? RECORD_LOADED
                       : S_ISLNK(info.st_mode) ? RECORD_SYMLINK
                                               : RECORD_CREATED;
    buffer_add_char(records, '\0');
    buffer_addf(records, "%c%.0f 0 0 %" PRIu64 " %" PRId64 " %zu 0 %s\n", kind, fmax(time, 0) * 1e9,
                (uint64_t)info.st_ino,
                (int64_t)info.st_ctim.tv_sec * 1000000000 + info.st_ctim.tv_nsec,
                path ? strlen(path) : 0, path ? path : "");
}

void observe_format_mount(buffer *records, const char *inside, const char *outside, double time) {
    buffer_add_char(records, '\0');
    buffer_addf(records, "%c%.0f 0 0 0 0 %zu %zu %s%s\n", RECORD_MOUNTED, time * 1e9,
                strlen(inside), strlen(outside), inside, outside);
}
