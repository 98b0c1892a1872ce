#include "failure/signs.h"

#include "base/str.h"

#include <string.h>

/* The filter holds the first eight bytes of each sign, or four of a shorter one. */
enum { SHORT_KEY = 4, LONG_KEY = 8 };

void signs_fold(folded_line *out, const char *text, size_t length) {
    length = length < SIGNS_LONGEST_LINE ? length : SIGNS_LONGEST_LINE;
    char *to = out->text;
    *to++ = '\n';
    for (size_t i = 0; i < length; i++) {
        /* A log that was copied from a web page has no-break spaces. */
        if (text[i] == '\xA0' && to[-1] == '\xC2')
            to[-1] = ' ';
        else
            *to++ = char_lower(text[i]);
    }
    *to++ = '\n';
    out->length = (size_t)(to - out->text);
    memset(out->text + out->length, 0, LONG_KEY);
}

int signs_find(const folded_line *line, const char *signs) {
    const char *end = line->text + line->length;
    while (signs && *signs) {
        const char *start = NULL;
        const char *at = line->text;
        for (bool more = true; more; signs += *signs != '\0') {
            size_t length = strcspn(signs, "*|");
            at = at ? memmem(at, (size_t)(end - at), signs, length) : NULL;
            start = start ? start : at;
            at = at ? at + length : NULL;
            signs += length;
            more = *signs == '*';
        }
        if (at)
            return start > line->text ? (int)(start - line->text) - 1 : 0;
    }
    return -1;
}

static inline uint16_t bit_of(const char *text, size_t length) {
    uint64_t key = 0;
    memcpy(&key, text, length);
    return (uint16_t)(key * 0x9E3779B97F4A7C15 >> 48);
}

void signs_add_to_filter(sign_filter *filter, const char *signs) {
    while (signs && *signs) {
        uint16_t bit = bit_of(signs, strcspn(signs, "*|") < LONG_KEY ? SHORT_KEY : LONG_KEY);
        filter->bits[bit / 8] |= (uint8_t)(1 << bit % 8);
        signs += strcspn(signs, "|");
        signs += *signs != '\0';
    }
}

static bool is_set(const sign_filter *filter, uint16_t bit) {
    return filter->bits[bit / 8] >> bit % 8 & 1;
}

bool signs_pass_filter(const sign_filter *filter, const folded_line *line) {
    for (const char *at = line->text; at < line->text + line->length; at++)
        if (is_set(filter, bit_of(at, SHORT_KEY)) || is_set(filter, bit_of(at, LONG_KEY)))
            return true;
    return false;
}
