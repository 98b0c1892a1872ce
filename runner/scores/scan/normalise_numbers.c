#include "scores/scan/normalise_numbers.h"

#include "base/memory.h"
#include "base/utf8.h"
#include "scores/meaning/names.h"
#include "scores/scan/shape.h"

#include <string.h>

enum { GROUP = 3, MOST_GROUPS = 6 };

typedef struct {
    const char *start, *end;
    char separator;
    bool has_spaces;
} line;

/* What a character stands for in or before a number, or 0. */
static char plain_form(uint32_t code) {
    if (code == 0x2212)
        return '-';
    bool full_width = code >= 0xFF0D && code <= 0xFF19;
    return (char)(full_width ? code - 0xFEE0 : 0);
}

/* The length of what may stand between groups of digits, if that starts there. */
static size_t mark_length(const char *at, const char *end) {
    static const char *const wide_marks[] = {"\u00A0", "\u2009", "\u2019", "\u202F"};
    if (at == end || !(*at & 0x80))
        return at < end && (*at == ' ' || *at == '.' || *at == '\'' || *at == '_');
    for (size_t i = 0; i < COUNT_OF(wide_marks); i++) {
        size_t length = strlen(wide_marks[i]);
        if ((size_t)(end - at) >= length && !memcmp(at, wide_marks[i], length))
            return length;
    }
    return 0;
}

static bool holds_groups(const char *tmpl) {
    const char *end = tmpl + strlen(tmpl);
    for (const char *at = tmpl; (at = strpbrk(at, "\1\2"));) {
        at++;
        /* The template has a quotation mark for a curly apostrophe. */
        bool decimal_comma = at[-1] == SHAPE_REAL && *at == ',';
        size_t mark = decimal_comma || *at == '"' ? 1 : mark_length(at, end);
        if (mark && (shape_is_number(at[mark]) || char_is_digit(at[mark])))
            return true;
    }
    return false;
}

bool normalise_numbers_may_apply(const char *tmpl) {
    /* The first two bytes of every full-width digit. */
    return strstr(tmpl, "\u2212") || strstr(tmpl, "\xEF\xBC") ||
           (!strchr(tmpl, SHAPE_BAR) && holds_groups(tmpl));
}

static const char *skip_digits(const char *at, const char *end) {
    while (at < end && char_is_digit(*at))
        at++;
    return at;
}

static bool fills_cell(const line *l, const char *start, const char *end) {
    if (end < l->end && (*end == '.' || (*end == ',' && l->separator != ',')))
        end = skip_digits(end + 1, l->end);
    while (start > l->start && start[-1] == ' ')
        start--;
    while (end < l->end && *end == ' ')
        end++;
    return l->separator && (start == l->start || start[-1] == l->separator || start[-1] == '"') &&
           (end == l->end || *end == l->separator || *end == '"');
}

/* As in "step 1 000, lr" and "step 1 000 loss", but not in "step 1 250 ms". */
static bool is_all_of_step(const line *l, const char *start, const char *end) {
    while (start > l->start && strchr(" :=", start[-1]))
        start--;
    const char *before = start;
    while (before > l->start && char_is_letter(before[-1]))
        before--;
    /* "epoch and iter 28 199" has two numbers. */
    if (before - l->start > 4 && !memcmp(before - 5, " and ", 5))
        return false;
    while (end < l->end && *end == ' ')
        end++;
    const char *after = end;
    while (after < l->end && char_is_letter(*after))
        after++;
    return (names_traits(before, (size_t)(start - before)) & WORD_STEP) && end < l->end &&
           (strchr(",;:|", *end) ||
            (names_traits(end, (size_t)(after - end)) & (WORD_LOSS | WORD_PHASE)));
}

/* Where the number in groups ends that starts there; NULL if none does. */
static const char *end_of_groups(const line *l, const char *start) {
    if (*start == '0' || (start > l->start && (shape_is_word(start[-1]) || start[-1] == '.')))
        return NULL;
    const char *mark = skip_digits(start, l->end);
    size_t size = mark > start && mark - start <= GROUP ? mark_length(mark, l->end) : 0;
    const char *end = mark;
    int groups = 0;
    for (; size && groups < MOST_GROUPS && (size_t)(l->end - end) >= size + GROUP; groups++) {
        if (memcmp(end, mark, size) != 0 || skip_digits(end + size, l->end) != end + size + GROUP)
            break;
        end += size + GROUP;
    }
    if (!groups)
        return NULL;
    if (*mark == '.' && groups == 1) {
        bool comma_follows = end < l->end && *end == ',' && l->separator != ',';
        return comma_follows && fills_cell(l, start, end) ? end : NULL;
    }
    /* A log that was copied from a web page has no-break spaces for all its spaces. */
    bool may_part = *mark == ' ' || *mark == '.' || (*mark == '\xC2' && !l->has_spaces);
    return !may_part || fills_cell(l, start, end) || is_all_of_step(l, start, end) ? end : NULL;
}

bool normalise_numbers(buffer *out, const char *text, size_t length, char separator) {
    line l = {text, text + length, separator, memchr(text, ' ', length)};
    buffer_truncate(out, 0);
    for (const char *at = text; at < l.end;) {
        const char *end = end_of_groups(&l, at);
        uint32_t code = 0;
        size_t size = *at & 0x80 ? utf8_decode(at, (size_t)(l.end - at), &code) : 0;
        if (end) {
            for (; at < end; at++)
                if (char_is_digit(*at))
                    buffer_add_char(out, *at);
        } else if (size && plain_form(code)) {
            buffer_add_char(out, plain_form(code));
            at += size;
        } else {
            buffer_add_char(out, *at++);
        }
    }
    return out->length != length;
}
