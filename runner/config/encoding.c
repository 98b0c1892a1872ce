#include "config/encoding.h"

#include "base/str.h"
#include "base/utf8.h"

#include <iconv.h>
#include <string.h>

#define BOM "\xEF\xBB\xBF"

static size_t starts_with_any(const char *text, const char *const *characters) {
    for (; (unsigned char)*text >= 0x80 && *characters; characters++) {
        if (str_starts_with(text, *characters))
            return strlen(*characters);
    }
    return 0;
}

size_t encoding_odd_space(const char *text) {
    static const char *const spaces[] = {"\u00A0", "\u2007", "\u2009", "\u202F",
                                         "\u200B", "\u2060", BOM,      NULL};
    return starts_with_any(text, spaces);
}

size_t encoding_curly_quote(const char *text) {
    static const char *const quotes[] = {"\u2018", "\u2019", "\u201C", "\u201D", "\u201E", NULL};
    return starts_with_any(text, quotes);
}

typedef struct {
    const char *name; /* as iconv knows it */
    size_t unit;      /* in bytes */
} charset;

/* Windows saves curly quotes and dashes where Latin-1 has control codes that no text holds. */
static const charset latin1 = {"CP1252", 1};
static const charset utf16_little = {"UTF-16LE", 2};
static const charset utf16_big = {"UTF-16BE", 2};

/* NULL for UTF-8. */
static const charset *charset_of(const char *bytes, size_t length) {
    if (length >= 2 && length % 2 == 0) {
        if (memcmp(bytes, "\xFF\xFE", 2) == 0 || (bytes[0] && !bytes[1]))
            return &utf16_little;
        if (memcmp(bytes, "\xFE\xFF", 2) == 0 || (!bytes[0] && bytes[1]))
            return &utf16_big;
    }
    return utf8_is_valid(bytes, length) ? NULL : &latin1;
}

/* What iconv refuses is a control code, which stays, or half a surrogate pair. */
static bool convert(const charset *from, const char *bytes, size_t length, buffer *out) {
    enum { MOST_GROWTH = 3 };
    iconv_t converter = iconv_open("UTF-8", from->name);
    if ((intptr_t)converter == -1)
        return false;
    for (char *in = (char *)bytes; length;) {
        size_t room = MOST_GROWTH * length;
        char *start = buffer_reserve(out, room);
        char *end = start;
        iconv(converter, &in, &length, &end, &room);
        buffer_grew(out, (size_t)(end - start));
        if (length) {
            utf8_encode(out, from->unit == 1 ? (unsigned char)*in : UTF8_REPLACEMENT);
            in += from->unit;
            length -= from->unit;
        }
    }
    iconv_close(converter);
    return true;
}

bool encoding_decode(const char *name, const char *bytes, size_t length, buffer *out,
                     errinfo *err) {
    AUTO_BUFFER decoded = {0};
    const charset *from = charset_of(bytes, length);
    size_t mark = from == &latin1 && length >= 3 && memcmp(bytes, BOM, 3) == 0 ? 3 : 0;
    if (!from)
        buffer_add(&decoded, bytes, length);
    else if (!convert(from, bytes + mark, length - mark, &decoded))
        return error_usage(err, "%s: this system's iconv cannot read %s; save the file as UTF-8",
                           name, from->name);
    const char *text = buffer_text(&decoded);
    size_t line = 1;
    for (size_t at = str_starts_with(text, BOM) ? 3 : 0; at < decoded.length; line++) {
        size_t run = strcspn(text + at, "\r\n");
        buffer_add(out, text + at, run);
        at += run;
        if (at == decoded.length)
            break;
        if (!text[at])
            return error_usage(err, "%s:%zu: a NUL byte, so this is no text file; save it as UTF-8",
                               name, line);
        buffer_add_char(out, '\n');
        at += text[at] == '\r' && text[at + 1] == '\n' ? 2 : 1;
    }
    return true;
}
