#include "config/properties.h"

#include "base/str.h"
#include "base/utf8.h"
#include "config/encoding.h"
#include "config/keys.h"

#include <string.h>

static size_t blank_size(const char *text) {
    return *text == ' ' || *text == '\t' || *text == '\f' ? 1 : encoding_odd_space(text);
}

static const char *skip_blanks(const char *text) {
    for (size_t size = 0; (size = blank_size(text));)
        text += size;
    return text;
}

typedef struct {
    const char *at;
    size_t line;  /* of `at` */
    size_t first; /* where the last logical line began */
} cursor;

/* Joins continued lines and skips comments and blank lines. False at the end of the text. */
static bool next_logical_line(cursor *c, buffer *joined) {
    buffer_truncate(joined, 0);
    while (*c->at) {
        const char *start = skip_blanks(c->at);
        size_t length = strcspn(start, "\n");
        c->at = start + length + (start[length] == '\n');
        c->line++;
        if (!joined->length) {
            c->first = c->line;
            if (!length || *start == '#' || *start == '!')
                continue;
        }
        size_t backslashes = 0;
        while (backslashes < length && start[length - 1 - backslashes] == '\\')
            backslashes++;
        buffer_add(joined, start, length - backslashes % 2);
        if (backslashes % 2 == 0)
            break;
    }
    return joined->length > 0;
}

/* The four digits of a \u escape at text; 0 if there is none. */
static uint32_t escaped_unit(const char *text, const char *end) {
    char digits[5] = {0};
    if (end - text < 6 || text[0] != '\\' || text[1] != 'u')
        return 0;
    memcpy(digits, text + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? (uint32_t)strtoul(digits, NULL, 16) : 0;
}

/* Java writes a character beyond U+FFFF as two escapes. Returns how many it took. */
static size_t add_escaped(buffer *out, uint32_t unit, uint32_t next) {
    if ((unit & ~0x3FFU) == 0xD800 && (next & ~0x3FFU) == 0xDC00) {
        utf8_encode(out, 0x10000 + ((unit & 0x3FF) << 10 | (next & 0x3FF)));
        return 2;
    }
    utf8_encode(out, (unit & ~0x7FFU) == 0xD800 ? UTF8_REPLACEMENT : unit);
    return 1;
}

static char escaped_char(char letter) {
    static const char letters[] = "tnrf";
    const char *found = strchr(letters, letter);
    if (found && letter)
        return "\t\n\r\f"[found - letters];
    return letter;
}

/* With `is_pattern`, a backslash that Java would drop stays. False for a bad \u escape. */
static bool unescape(const char *text, const char *end, bool is_pattern, buffer *out) {
    buffer_truncate(out, 0);
    while (text < end) {
        if (*text != '\\' || text + 1 == end) {
            buffer_add_char(out, *text++);
        } else if (text[1] == 'u') {
            uint32_t code = escaped_unit(text, end);
            if (!code)
                return false;
            text += 6 * add_escaped(out, code, escaped_unit(text + 6, end));
        } else {
            if (is_pattern && !strchr("\\:=!", text[1]))
                buffer_add(out, text, 2);
            else
                buffer_add_char(out, escaped_char(text[1]));
            text += 2;
        }
    }
    return true;
}

static const char *next_char(const char *text) {
    return text + (*text == '\\' && text[1] ? 2 : 1);
}

static const char *end_of_key(const char *text) {
    while (*text && *text != '=' && *text != ':' && !blank_size(text))
        text = next_char(text);
    return text;
}

static bool is_variable(const char *key) {
    const char *target = keys_unconditional(key);
    return str_starts_with(target, KEYS_ENV_PREFIX) && keys_find(target);
}

bool properties_is_trainers(const char *key) {
    const char *target = keys_unconditional(key);
    return !keys_find(target) && !str_starts_with(target, KEYS_VARY_PREFIX);
}

/* Where the value ends without its last blanks, and without a `# note` after a lone word. In longer
 * text, or as in `try #3`, the sign may well be meant. */
static const char *end_before_note(const char *text) {
    const char *end = text;
    for (size_t gaps = 0; *text; gaps += text > end) {
        if (gaps == 1 && text > end && *text == '#' &&
            (!text[1] || skip_blanks(text + 1) > text + 1))
            break;
        text = skip_blanks(end = next_char(text));
    }
    return end;
}

/* As it was meant: also without enclosing quotes. */
static void unescape_variable(const char *text, buffer *out) {
    const char *closing = text;
    if (*text == '"' || *text == '\'')
        for (closing++; *closing && *closing != *text;)
            closing = next_char(closing);
    if (closing > text && *closing && end_before_note(closing) == closing + 1)
        unescape(text + 1, closing, false, out);
    else
        unescape(text, end_before_note(text), false, out);
}

/* NULL where Java's reading holds for runner too. */
static char *meaning_of(const char *key, const char *text, const char *end) {
    AUTO_BUFFER meant = {0};
    if (is_variable(key) || properties_is_trainers(key))
        unescape_variable(text, &meant);
    else if (!str_equal(keys_target(keys_unconditional(key)), "score.pattern") ||
             !unescape(text, end, true, &meant))
        return NULL;
    return buffer_take(&meant);
}

bool properties_parse(const char *name, const char *text, config_source *out, errinfo *err) {
    AUTO_BUFFER joined = {0};
    AUTO_BUFFER key = {0};
    AUTO_BUFFER value = {0};
    for (cursor c = {.at = text}; next_logical_line(&c, &joined);) {
        const char *end = joined.data + joined.length;
        const char *key_end = end_of_key(joined.data);
        const char *rest = skip_blanks(key_end);
        if (*rest == '=' || *rest == ':')
            rest = skip_blanks(rest + 1);
        if (!unescape(joined.data, key_end, false, &key) || !unescape(rest, end, false, &value))
            return error_usage(err,
                               "%s:%zu: malformed \\uXXXX escape: \\u takes four hex digits, "
                               "other than 0000; write \\\\ for a backslash",
                               name, c.first);
        source_line *line =
            source_add(out, buffer_text(&key), buffer_text(&value), name, c.first, err);
        if (!line)
            return false;
        line->meant = meaning_of(line->key, rest, end);
    }
    return true;
}

char *properties_undouble(const char *pattern) {
    buffer out = {0};
    for (; *pattern; pattern++) {
        buffer_add_char(&out, *pattern);
        pattern += pattern[0] == '\\' && pattern[1] == '\\';
    }
    return buffer_take(&out);
}

typedef enum { AS_KEY, AS_VALUE, AS_VARIABLE } text_role;

static bool needs_backslash(const char *text, size_t at, text_role role) {
    char c = text[at];
    if (role == AS_KEY)
        return strchr("\\ =:#!", c);
    if (c == '\\' || (at == 0 && c == ' '))
        return true;
    if (role == AS_VALUE)
        return false;
    return at == 0 ? c == '"' || c == '\''
                   : (c == '#' && text[at - 1] == ' ') || (c == ' ' && !text[at + 1]);
}

static void write_escaped(buffer *out, const char *text, text_role role) {
    size_t length = strlen(text);
    for (size_t at = 0; at < length;) {
        uint32_t code = 0;
        size_t size = utf8_decode(text + at, length - at, &code);
        if (!size || (code >= ' ' && code < 0x7F)) {
            if (needs_backslash(text, at, role))
                buffer_add_char(out, '\\');
            buffer_add_char(out, text[at]);
        } else if (code == '\n' || code == '\t') {
            buffer_add_text(out, code == '\n' ? "\\n" : "\\t");
        } else if (code < 0x10000) {
            buffer_addf(out, "\\u%04X", code);
        } else {
            buffer_addf(out, "\\u%04X\\u%04X", 0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF));
        }
        at += size ? size : 1;
    }
}

static void write_line(buffer *out, const char *key, const char *separator, const char *value,
                       text_role role) {
    write_escaped(out, key, AS_KEY);
    buffer_add_text(out, separator);
    write_escaped(out, value, role);
    buffer_add_char(out, '\n');
}

void properties_write(buffer *out, const char *key, const char *value) {
    write_line(out, key, "=", value, is_variable(key) ? AS_VARIABLE : AS_VALUE);
}

static text_role exact_role(const char *key) {
    return is_variable(key) || properties_is_trainers(key) ? AS_VARIABLE : AS_VALUE;
}

void properties_write_exactly(buffer *out, const char *key, const char *value) {
    write_line(out, key, "=", value, exact_role(key));
}

void properties_write_for_editing(buffer *out, const char *key, const char *value) {
    write_line(out, key, " = ", value, exact_role(key));
}
