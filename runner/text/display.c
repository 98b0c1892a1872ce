#include "text/display.h"

#include "base/utf8.h"

#include <string.h>

enum { ESCAPE = 0x1B };

size_t display_escape_length(const char *text, size_t length) {
    if (!length || text[0] != ESCAPE)
        return 0;
    size_t at = 1;
    if (at < length && text[at] && strchr("]P^_X", text[at])) {
        /* A title or the like: it runs to BEL or ESC \, and never past the line. */
        while (at < length && text[at] != '\a' && text[at] != ESCAPE && text[at] != '\n')
            at++;
        if (at + 1 < length && text[at] == ESCAPE && text[at + 1] == '\\')
            return at + 2;
        return at + (at < length && text[at] == '\a');
    }
    bool control_sequence = at < length && text[at] == '[';
    at += control_sequence;
    while (at < length && text[at] >= ' ' && text[at] < (control_sequence ? '@' : '0'))
        at++;
    return at + (at < length && text[at] >= '0' && text[at] <= '~');
}

static bool is_control(uint32_t code) {
    bool reorders_text = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return code < ' ' || (code >= 0x7F && code < 0xA0) || reorders_text;
}

static size_t printable_ascii_length(const char *text) {
    size_t length = 0;
    while (text[length] >= ' ' && text[length] <= '~')
        length++;
    return length;
}

/* `kept` lists the white space that stays; the rest of it becomes spaces. */
static void add_safely(buffer *out, const char *text, const char *kept) {
    for (size_t left = strlen(text), size = 0; left; left -= size, text += size) {
        uint32_t code = 0;
        if ((size = printable_ascii_length(text))) {
            buffer_add(out, text, size);
        } else if ((size = display_escape_length(text, left))) {
            continue;
        } else if (!(size = utf8_decode(text, left, &code))) {
            size = 1;
            buffer_add_char(out, '?');
        } else if (code == '\n' || code == '\t') {
            buffer_add_char(out, (char)(strchr(kept, *text) ? *text : ' '));
        } else if (!is_control(code)) {
            buffer_add(out, text, size);
        }
    }
}

void display_add(buffer *out, const char *text) {
    add_safely(out, text, "");
}

void display_add_lines(buffer *out, const char *text) {
    add_safely(out, text, "\n");
}

void display_add_log_line(buffer *out, const char *line, size_t length) {
    size_t before = out->length;
    /* A redraw that only wipes the line, or only moves the cursor, leaves the one before it. */
    while (length && out->length == before) {
        const char *last_return = memrchr(line, '\r', length);
        size_t start = last_return ? (size_t)(last_return - line) + 1 : 0;
        while (length > start && line[length - 1] == '\b')
            length--;
        AUTO_BUFFER typed = {0};
        char *to = buffer_reserve(&typed, length - start);
        size_t count = 0;
        for (size_t i = start; i < length; i++) {
            if (line[i] == '\b')
                count -= count > 0;
            else if (line[i])
                to[count++] = line[i];
        }
        buffer_grew(&typed, count);
        add_safely(out, typed.data, "\t");
        length = start ? start - 1 : 0;
    }
}

void display_last_log_lines(const buffer *log, size_t count, strvec *lines) {
    const char *text = buffer_text(log);
    size_t length = log->length - (log->length && text[log->length - 1] == '\n');
    size_t start = length + 1;
    for (; count && start > 0; count--) {
        const char *newline = memrchr(text, '\n', start - 1);
        start = newline ? (size_t)(newline - text) + 1 : 0;
    }
    while (start <= length) {
        const char *newline = memchr(text + start, '\n', length - start);
        size_t end = newline ? (size_t)(newline - text) : length;
        buffer line = {0};
        display_add_log_line(&line, text + start, end - start);
        strvec_adopt(lines, buffer_take(&line));
        start = end + 1;
    }
}

/* wcwidth would need a UTF-8 locale, which a batch job or an SSH command often lacks. */
static size_t columns_of(uint32_t code) {
    static const struct {
        uint32_t first, last;
        size_t columns;
    } ranges[] = {
        {0x0300, 0x036F, 0}, {0x1100, 0x115F, 2},   {0x200B, 0x200F, 0},   {0x2E80, 0xA4CF, 2},
        {0xAC00, 0xD7A3, 2}, {0xF900, 0xFAFF, 2},   {0xFE00, 0xFE0F, 0},   {0xFF00, 0xFF60, 2},
        {0xFFE0, 0xFFE6, 2}, {0x1F300, 0x1FAFF, 2}, {0x20000, 0x3FFFD, 2},
    };
    for (size_t i = 0; i < COUNT_OF(ranges) && code >= ranges[i].first; i++)
        if (code <= ranges[i].last)
            return ranges[i].columns;
    return 1;
}

/* Walks as far as `limit` columns allow; returns the bytes and stores the columns passed. */
static size_t walk(const char *text, size_t limit, size_t *columns) {
    size_t length = strlen(text);
    size_t at = printable_ascii_length(text);
    *columns = at = at < limit ? at : limit;
    while (at < length) {
        size_t size = display_escape_length(text + at, length - at);
        if (!size) {
            uint32_t code = '?';
            size = utf8_decode(text + at, length - at, &code);
            if (*columns + columns_of(code) > limit)
                break;
            *columns += columns_of(code);
        }
        at += size ? size : 1;
    }
    return at;
}

size_t display_width(const char *text) {
    size_t columns = 0;
    walk(text, SIZE_MAX, &columns);
    return columns;
}

size_t display_fit(const char *text, size_t columns) {
    size_t passed = 0;
    return walk(text, columns, &passed);
}
