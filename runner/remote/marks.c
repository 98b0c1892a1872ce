#include "remote/marks.h"

#include <string.h>

enum { MOST_HELD_BYTES = 64 << 20 };

/* A mark is a NUL, the token, the place as JSON and a newline. */
void marks_format(const char *token, const json_t *place, buffer *out) {
    buffer_add_char(out, '\0');
    buffer_add_text(out, token);
    if (place)
        jsonx_dump(out, place);
    buffer_add_char(out, '\n');
}

/* The first mark from `at` on, though the bytes may end within it; else their length. */
static size_t find_mark(const buffer *bytes, size_t at, const char *token) {
    const char *start = buffer_text(bytes);
    for (const char *nul; (nul = memchr(start + at, '\0', bytes->length - at));) {
        at = (size_t)(nul - start) + 1;
        size_t left = bytes->length - at;
        if (memcmp(nul + 1, token, left < strlen(token) ? left : strlen(token)) == 0)
            return at - 1;
    }
    return bytes->length;
}

void marks_release(mark_reader *reader, const char *token, buffer *out, json_t **place) {
    const char *start = buffer_text(&reader->held);
    size_t used = 0;
    size_t mark = find_mark(&reader->held, 0, token);
    for (const char *end; (end = memchr(start + mark, '\n', reader->held.length - mark));) {
        const char *text = start + mark + 1 + strlen(token);
        json_t *latest = jsonx_parse(text, (size_t)(end - text), NULL);
        if (latest) {
            json_decref(*place);
            *place = latest;
        }
        buffer_add(out, start + used, mark - used);
        reader->has_marks = true;
        used = (size_t)(end - start) + 1;
        mark = find_mark(&reader->held, used, token);
    }
    bool is_overfull = reader->held.length - used > MOST_HELD_BYTES;
    size_t until = is_overfull ? reader->held.length : reader->has_marks ? used : mark;
    buffer_add(out, start + used, until - used);
    buffer_consume(&reader->held, until);
}
