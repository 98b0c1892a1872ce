#include "checkpoint/format.h"

#include "base/str.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

checkpoint_check cursor_conclude(const cursor *c, checkpoint_check check) {
    if (c->failed) {
        check.verdict = VERDICT_UNREADABLE;
        STR_COPY(check.reason, c->trouble.text);
    }
    return check;
}

void cursor_seek(cursor *c, uint64_t offset) {
    c->overran |= offset > (uint64_t)c->source->size;
    c->offset = c->overran ? c->source->size : (int64_t)offset;
}

void cursor_skip(cursor *c, uint64_t count) {
    cursor_seek(c, count > INT64_MAX ? UINT64_MAX : (uint64_t)c->offset + count);
}

const unsigned char *cursor_bytes(cursor *c, size_t count) {
    int64_t start = c->offset;
    cursor_skip(c, count);
    if (cursor_ok(c) &&
        (start < c->window_start || c->offset > c->window_start + (int64_t)c->window_length)) {
        int64_t left = c->source->size - start;
        c->window_start = start;
        c->window_length = left < CURSOR_WINDOW ? (size_t)left : CURSOR_WINDOW;
        c->failed = c->window_length && !c->source->read_at(c->source->context, start, c->window,
                                                            c->window_length, &c->trouble);
    }
    if (cursor_ok(c))
        return c->window + (start - c->window_start);
    c->window_length = 0;
    return memset(c->window, 0, count);
}

const unsigned char *cursor_piece(cursor *c, int64_t end, size_t *count) {
    int64_t left = end > c->offset ? end - c->offset : 0;
    *count = left < CURSOR_WINDOW ? (size_t)left : CURSOR_WINDOW;
    const unsigned char *bytes = cursor_bytes(c, *count);
    *count = cursor_ok(c) ? *count : 0;
    return bytes;
}

uint64_t format_number(const unsigned char *bytes, size_t width) {
    uint64_t value = 0;
    while (width--)
        value = value << 8 | bytes[width];
    return value;
}

uint64_t cursor_number(cursor *c, size_t width) {
    return format_number(cursor_bytes(c, width), width);
}

static bool read_member(void *context, int64_t offset, void *bytes, size_t count, errinfo *err) {
    const member_reader *reader = context;
    return reader->files->read_at(reader->files->context, reader->index, offset, bytes, count, err);
}

checkpoint_source member_source(member_reader *reader) {
    return (checkpoint_source){reader->files->members[reader->index].size, read_member, reader};
}

checkpoint_check format_complete(const char *format) {
    return (checkpoint_check){.verdict = VERDICT_COMPLETE, .format = format};
}

checkpoint_check format_unknown(const char *format) {
    return (checkpoint_check){.verdict = VERDICT_UNKNOWN, .format = format};
}

checkpoint_check format_broken(const char *format, const char *reason, ...) {
    checkpoint_check check = {.verdict = VERDICT_BROKEN, .format = format};
    va_list args;
    va_start(args, reason);
    vsnprintf(check.reason, sizeof check.reason, reason, args);
    va_end(args);
    return check;
}

checkpoint_check format_expect_size(const char *format, uint64_t expected, int64_t size) {
    if (expected == (uint64_t)size)
        return format_complete(format);
    return format_broken(format, "it has %" PRId64 " bytes where its header says %" PRIu64, size,
                         expected);
}
