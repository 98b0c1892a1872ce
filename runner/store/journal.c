#include "store/journal.h"

#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/outage.h"
#include "store/retry.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

enum { SUM_WIDTH = 9, RESERVE = 16 << 10, CHUNK = 64 << 10, LINE_LIMIT = 64 << 20 };
enum { MOST_UNSYNCED = 256 << 10 };

typedef struct {
    char text[SUM_WIDTH + 1];
} checksum;

static checksum checksum_of(const char *bytes, size_t count) {
    checksum sum;
    snprintf(sum.text, sizeof sum.text, "%08x ",
             (unsigned)crc32(0, (const Bytef *)bytes, (uInt)count));
    return sum;
}

json_t *journal_record(const char *kind) {
    json_t *record = json_object();
    jsonx_set_text(record, "e", kind);
    jsonx_set_real(record, "t", clock_now());
    return record;
}

static void keep_room(journal *j) {
    if (j->reserved - j->size < RESERVE / 2) {
        disk_reserve(j->fd, j->size, RESERVE);
        j->reserved = j->size + RESERVE;
    }
}

bool journal_create(journal *j, const char *path, errinfo *err) {
    int fd = disk_open(path, O_WRONLY | O_CREAT | O_EXCL, DISK_PRIVATE, err);
    if (fd < 0)
        return false;
    *j = (journal){.fd = fd, .path = str_dup(path)};
    keep_room(j);
    return true;
}

static bool write_pending(journal *j, bool sync, errinfo *err) {
    if (j->fd < 0 && (j->fd = disk_open(j->path, O_WRONLY, 0, err)) < 0)
        return false;
    /* Writing at the known end overwrites whatever part of a line a failed write left. */
    if (!disk_write_at(j->fd, j->path, j->pending.data, j->pending.length, j->size, err))
        return false;
    j->size += (int64_t)j->pending.length;
    buffer_add(&j->unsynced, buffer_text(&j->pending), j->pending.length);
    buffer_truncate(&j->pending, 0);
    keep_room(j);
    if (!sync && j->unsynced.length < MOST_UNSYNCED)
        return true;
    if (!disk_sync(j->fd, j->path, err))
        return false;
    buffer_free(&j->unsynced);
    return true;
}

bool journal_flush(journal *j, bool sync, errinfo *err) {
    if (write_pending(j, sync, err))
        return true;
    if (outage_is_cause(errno)) {
        j->size -= (int64_t)j->unsynced.length;
        buffer_add(&j->unsynced, buffer_text(&j->pending), j->pending.length);
        buffer_free(&j->pending);
        j->pending = j->unsynced;
        j->unsynced = (buffer){0};
        file_close(&j->fd);
    }
    return false;
}

bool journal_append(journal *j, const json_t *record, bool sync, errinfo *err) {
    AUTO_BUFFER line = {0};
    jsonx_dump(&line, record);
    buffer_addf(&j->pending, "%s%s\n", checksum_of(line.data, line.length).text, line.data);
    return journal_flush(j, sync, err);
}

void journal_close(journal *j) {
    if (!j->path)
        return;
    /* Truncating to its own size returns the blocks that were set aside. */
    if (journal_flush(j, false, NULL))
        disk_truncate(j->fd, j->path, j->size, NULL);
    file_close(&j->fd);
    buffer_free(&j->pending);
    buffer_free(&j->unsynced);
    free(j->path);
    *j = (journal){0};
}

static json_t *parse_line(const char *line, size_t length) {
    if (length <= SUM_WIDTH ||
        memcmp(line, checksum_of(line + SUM_WIDTH, length - SUM_WIDTH).text, SUM_WIDTH) != 0)
        return NULL;
    return jsonx_parse(line + SUM_WIDTH, length - SUM_WIDTH, NULL);
}

static json_t *damage_at(const char *path, int64_t offset) {
    json_t *record = journal_record("damage");
    jsonx_set_text(record, "file", path);
    jsonx_set_int(record, "offset", offset);
    return record;
}

static bool read_on(const char *path, int64_t *offset, journal_visitor visit, void *context) {
    /* A size asked for by name may come from a cache. */
    AUTO_CLOSE int fd = file_open(path, NULL);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return errno == ENOENT;
    int64_t size = info.st_size;
    AUTO_BUFFER unread = {0};
    while (*offset + (int64_t)unread.length < size && unread.length < LINE_LIMIT) {
        size_t had = unread.length;
        if (!file_read_at(fd, path, *offset + (int64_t)had, had > CHUNK ? had : CHUNK, &unread,
                          NULL))
            return false;
        if (unread.length == had)
            break;
        size_t at = 0;
        for (const char *end; (end = memchr(unread.data + at, '\n', unread.length - at));) {
            size_t length = (size_t)(end - unread.data) - at;
            AUTO_JSON *record = parse_line(unread.data + at, length);
            if (!record && *offset + (int64_t)length + 1 >= size)
                return true;
            if (!record)
                record = damage_at(path, *offset);
            visit(context, record);
            at += length + 1;
            *offset += (int64_t)length + 1;
        }
        buffer_consume(&unread, at);
    }
    if (unread.length < LINE_LIMIT)
        return true;
    errno = EFBIG;
    return false;
}

bool journal_read(const char *path, int64_t *offset, journal_visitor visit, void *context) {
    uint64_t failures = outage_count();
    for (int tries = 0; !read_on(path, offset, visit, context);)
        if (!retry_is_worthwhile(&tries))
            return false;
    outage_make_good(failures);
    return true;
}
