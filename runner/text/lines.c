#include "text/lines.h"

#include "text/display.h"

#include <endian.h>
#include <string.h>

enum { HALF = LINES_LIMIT / 2 };

typedef unsigned char byte_block __attribute__((vector_size(16)));

void lines_free(line_splitter *splitter) {
    buffer_free(&splitter->held);
    buffer_free(&splitter->clean);
    *splitter = (line_splitter){0};
}

static bool is_control(char c) {
    return (unsigned char)c < ' ';
}

/* Every byte of a log passes through here, so it looks at sixteen at a time. */
static size_t find_control(const char *bytes, size_t at, size_t count) {
    for (; at + sizeof(byte_block) <= count; at += sizeof(byte_block)) {
        byte_block block;
        memcpy(&block, bytes + at, sizeof block);
        block = (byte_block)(block < ' ');
        uint64_t hits[2];
        memcpy(hits, &block, sizeof hits);
        if (hits[0] | hits[1]) {
            size_t half = !hits[0];
            return at + 8 * half + (size_t)__builtin_ctzll(le64toh(hits[half])) / 8;
        }
    }
    while (at < count && !is_control(bytes[at]))
        at++;
    return at;
}

static size_t find_ending(const char *bytes, size_t count, bool *needs_cleaning) {
    size_t at = 0;
    for (; (at = find_control(bytes, at, count)) < count; at++) {
        if (bytes[at] == '\n' || bytes[at] == '\r' || bytes[at] == '\b')
            break;
        *needs_cleaning |= bytes[at] != '\t';
    }
    return at;
}

/* An overlong line keeps its first half and, at the least, its latest half and one byte. Zero
 * bytes go at once, since in UTF-16 they stand inside escape sequences. */
static void hold(buffer *held, const char *bytes, size_t count) {
    while (count) {
        size_t part = count < HALF ? count : HALF;
        const char *zero = memchr(bytes, '\0', part);
        part = zero ? (size_t)(zero - bytes) + 1 : part;
        buffer_add(held, bytes, part - (zero != NULL));
        bytes += part;
        count -= part;
        if (held->length > 2 * LINES_LIMIT) {
            memmove(held->data + HALF, held->data + held->length - HALF - 1, HALF + 1);
            buffer_truncate(held, LINES_LIMIT + 1);
        }
    }
}

static void add_cleaned(buffer *out, const char *bytes, size_t count) {
    for (size_t at = 0; at < count;) {
        size_t control = find_control(bytes, at, count);
        buffer_add(out, bytes + at, control - at);
        if (control == count)
            break;
        if (bytes[control] == '\t')
            buffer_add_char(out, '\t');
        size_t escape = display_escape_length(bytes + control, count - control);
        at = control + (escape ? escape : 1);
    }
}

/* The cuts move to a space or comma, so that no part of a number passes for the whole. */
static void add_both_ends(buffer *out, const buffer *held) {
    size_t head = HALF;
    size_t tail = held->length - HALF;
    while (head && held->data[head - 1] != ' ' && held->data[head - 1] != ',')
        head--;
    while (tail < held->length && held->data[tail] != ' ' && held->data[tail] != ',')
        tail++;
    add_cleaned(out, held->data, head ? head - 1 : 0);
    buffer_add_char(out, ';');
    add_cleaned(out, held->data + tail, held->length - tail);
}

static text_line held_line(line_splitter *splitter, bool redrawn) {
    buffer_truncate(&splitter->clean, 0);
    if (splitter->held.length > LINES_LIMIT)
        add_both_ends(&splitter->clean, &splitter->held);
    else
        add_cleaned(&splitter->clean, splitter->held.data, splitter->held.length);
    return (text_line){buffer_text(&splitter->clean), splitter->clean.length, splitter->offset,
                       redrawn};
}

static text_line release_line(line_splitter *splitter, bool redrawn) {
    text_line line = held_line(splitter, redrawn);
    buffer_truncate(&splitter->held, 0);
    splitter->returned = false;
    splitter->overdraws = redrawn;
    return line;
}

void lines_pass(line_splitter *splitter, const char **bytes, size_t *count, size_t size) {
    *bytes += size;
    *count -= size;
    splitter->offset += (int64_t)size;
}

/* Takes one byte or none after a return. True if that settles how the held line ended. */
static bool settle_return(line_splitter *splitter, const char **bytes, size_t *count,
                          text_line *line) {
    char next = **bytes;
    bool undecided = next == '\r' || next == '\b' || next == '\0';
    lines_pass(splitter, bytes, count, undecided || next == '\n');
    if (undecided)
        return false;
    *line = release_line(splitter, next != '\n');
    return line->length || !line->redrawn;
}

bool lines_next(line_splitter *splitter, const char **bytes, size_t *count, text_line *line) {
    while (*count) {
        if (splitter->returned) {
            if (settle_return(splitter, bytes, count, line))
                return true;
            continue;
        }
        const char *start = *bytes;
        bool needs_cleaning = false;
        size_t length = find_ending(start, *count, &needs_cleaning);
        bool ended = length < *count;
        bool fed = ended && start[length] == '\n';
        lines_pass(splitter, bytes, count, length + ended);
        if (fed && !splitter->held.length && !needs_cleaning && length <= LINES_LIMIT) {
            splitter->overdraws = false;
            *line = (text_line){start, length, splitter->offset, false};
            return true;
        }
        hold(&splitter->held, start, length);
        if (fed) {
            *line = release_line(splitter, false);
            return true;
        }
        splitter->returned = ended;
    }
    return false;
}

bool lines_last(line_splitter *splitter, text_line *line) {
    *line = release_line(splitter, false);
    return line->length;
}

bool lines_peek(line_splitter *splitter, text_line *line) {
    if (!splitter->returned && !splitter->overdraws)
        return false;
    *line = held_line(splitter, true);
    return line->length;
}
