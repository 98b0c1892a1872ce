#include "snapshot/manifest.h"

#include "base/str.h"

#include <string.h>

static const char header[] = "runner-snapshot 1\n";
enum { DIGEST_LENGTH = sizeof(digest_text) - 1 };

void snapshot_free(snapshot *s) {
    for (size_t i = 0; i < s->count; i++)
        free(s->entries[i].path);
    free(s->entries);
    *s = (snapshot){0};
}

static int by_path(const void *a, const void *b) {
    return strcmp(((const snapshot_entry *)a)->path, ((const snapshot_entry *)b)->path);
}

void snapshot_sort(snapshot *s) {
    if (s->count)
        qsort(s->entries, s->count, sizeof *s->entries, by_path);
}

static const snapshot_entry *first_not_before(const snapshot *s, const char *path) {
    size_t low = 0;
    for (size_t high = s->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(s->entries[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < s->count ? &s->entries[low] : NULL;
}

const snapshot_entry *snapshot_find(const snapshot *s, const char *path) {
    const snapshot_entry *entry = first_not_before(s, path);
    return entry && str_equal(entry->path, path) ? entry : NULL;
}

bool snapshot_has_folder(const snapshot *s, const char *path) {
    AUTO_FREE char *prefix = str_format("%s/", path);
    const snapshot_entry *entry = first_not_before(s, prefix);
    return entry && str_starts_with(entry->path, prefix);
}

void snapshot_compare(const snapshot *a, const snapshot *b, strvec *paths) {
    for (size_t i = 0, j = 0; i < a->count || j < b->count;) {
        int order = i == a->count   ? 1
                    : j == b->count ? -1
                                    : strcmp(a->entries[i].path, b->entries[j].path);
        if (order || a->entries[i].mode != b->entries[j].mode ||
            !str_equal(a->entries[i].digest.hex, b->entries[j].digest.hex))
            strvec_add(paths, order > 0 ? b->entries[j].path : a->entries[i].path);
        i += order <= 0;
        j += order >= 0;
    }
}

/* By hand, since printf would take a tenth of the time of an unchanged project's snapshot. */
static void add_fields(buffer *out, const snapshot_entry *entry) {
    char fields[24];
    char *at = fields + sizeof fields;
    int64_t size = entry->size;
    *--at = ' ';
    do
        *--at = (char)('0' + size % 10);
    while (size /= 10);
    *--at = ' ';
    *--at = (char)entry->mode;
    *--at = ' ';
    buffer_add(out, at, (size_t)(fields + sizeof fields - at));
}

void snapshot_format(const snapshot *s, buffer *manifest) {
    buffer_add_text(manifest, header);
    for (size_t i = 0; i < s->count; i++) {
        buffer_add(manifest, s->entries[i].digest.hex, DIGEST_LENGTH);
        add_fields(manifest, &s->entries[i]);
        buffer_add(manifest, s->entries[i].path, strlen(s->entries[i].path) + 1);
    }
}

static size_t count_hex_digits(const char *text) {
    return strspn(text, "0123456789abcdef");
}

bool snapshot_is_digest(const char *text) {
    return text && count_hex_digits(text) == DIGEST_LENGTH && !text[DIGEST_LENGTH];
}

static bool stays_below_root(const char *path) {
    for (const char *part = path;; part++) {
        size_t length = strcspn(part, "/");
        if (length <= 2 && strspn(part, ".") == length)
            return false;
        part += length;
        if (!*part)
            return true;
    }
}

static bool parse_entry(const char *record, snapshot *s) {
    if (count_hex_digits(record) != DIGEST_LENGTH)
        return false;
    const char *fields = record + DIGEST_LENGTH;
    if (fields[0] != ' ' || !fields[1] || !strchr("fxl", fields[1]) || fields[2] != ' ' ||
        !char_is_digit(fields[3]) || (fields[3] == '0' && fields[4] != ' '))
        return false;
    char *end = NULL;
    int64_t size = strtoll(fields + 3, &end, 10);
    if (*end != ' ' || size > SNAPSHOT_MAX_FILE_BYTES || !stays_below_root(end + 1) ||
        (s->count && strcmp(s->entries[s->count - 1].path, end + 1) >= 0))
        return false;
    snapshot_entry entry = {str_dup(end + 1), (snapshot_mode)fields[1], size, {{0}}};
    memcpy(entry.digest.hex, record, DIGEST_LENGTH);
    *ARRAY_ADD(s->entries, s->count) = entry;
    return true;
}

bool snapshot_parse(const char *manifest, size_t length, snapshot *s, errinfo *err) {
    *s = (snapshot){0};
    size_t at = strlen(header);
    bool sound = length >= at && memcmp(manifest, header, at) == 0 &&
                 (length == at || !manifest[length - 1]);
    for (; sound && at < length; at += strlen(manifest + at) + 1)
        sound = s->count < SNAPSHOT_MAX_FILES && parse_entry(manifest + at, s);
    for (size_t i = 0; sound && i < s->count; i++)
        sound = s->entries[i].mode != SNAPSHOT_LINK || !snapshot_has_folder(s, s->entries[i].path);
    if (!sound)
        snapshot_free(s);
    return sound || error_fail(err, "the list of its files is damaged, or is a newer runner's");
}

digest_text snapshot_digest_of(const void *bytes, size_t count) {
    digest sum = {0};
    digest_add(&sum, bytes, count);
    return digest_finish(&sum);
}
