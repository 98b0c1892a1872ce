#include "snapshot/tracked.h"

#include "base/str.h"
#include "os/file.h"
#include "os/path.h"

#include <limits.h>
#include <string.h>

/* From git's gitformat-index. */
enum { HEADER_BYTES = 12, ENTRY_BYTES = 62, EXTENDED_FLAG = 0x40 };

char *tracked_git_dir(const char *top) {
    AUTO_FREE char *marker = path_join(top, ".git");
    AUTO_FREE char *text = file_is_dir(marker) ? NULL : file_read_word(marker);
    const char *named = text ? str_after(text, "gitdir: ") : NULL;
    return path_join(top, named ? named : ".git");
}

/* Version 4 says how much of the path before it to drop. */
static size_t read_dropped(const unsigned char *index, size_t length, size_t *at) {
    size_t dropped = 0;
    while (*at < length && dropped <= PATH_MAX) {
        unsigned char byte = index[(*at)++];
        dropped = dropped << 7 | (byte & 0x7FU);
        if (byte < 0x80)
            return dropped;
        dropped++;
    }
    return SIZE_MAX;
}

void tracked_parse(const unsigned char *index, size_t length, strvec *paths) {
    if (length < HEADER_BYTES || memcmp(index, "DIRC\0\0\0", 7) != 0 || index[7] < 2 ||
        index[7] > 4)
        return;
    size_t count = 0, total = 0;
    for (size_t i = 8; i < HEADER_BYTES; i++)
        count = count << 8 | index[i];
    AUTO_BUFFER path = {0};
    for (size_t at = HEADER_BYTES; count-- && at + ENTRY_BYTES + 2 < length;) {
        size_t start = at;
        at += index[at + ENTRY_BYTES - 2] & EXTENDED_FLAG ? ENTRY_BYTES + 2 : ENTRY_BYTES;
        size_t dropped = index[7] == 4 ? read_dropped(index, length, &at) : path.length;
        const unsigned char *end = memchr(index + at, '\0', length - at);
        if (!end || dropped > path.length || total > TRACKED_MAX_BYTES)
            return;
        buffer_truncate(&path, path.length - dropped);
        buffer_add(&path, index + at, (size_t)(end - index) - at);
        strvec_add(paths, buffer_text(&path));
        total += path.length;
        at = (size_t)(end - index) + 1;
        if (index[7] < 4)
            at = start + (at - start + 7) / 8 * 8;
    }
}

void tracked_read(const char *git_dir, strvec *paths) {
    AUTO_FREE char *path = path_join(git_dir, "index");
    AUTO_BUFFER index = {0};
    if (file_read(path, TRACKED_MAX_BYTES, &index, NULL))
        tracked_parse((const unsigned char *)buffer_text(&index), index.length, paths);
}

static const char *first_not_before(const strvec *paths, const char *path) {
    size_t low = 0;
    for (size_t high = paths->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(paths->items[middle], path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < paths->count ? paths->items[low] : "";
}

bool tracked_has(const strvec *paths, const char *path) {
    const char *next = first_not_before(paths, path);
    if (!str_starts_with(next, path) || str_equal(next, path))
        return str_equal(next, path);
    AUTO_FREE char *folder = str_format("%s/", path);
    return str_starts_with(first_not_before(paths, folder), folder);
}
