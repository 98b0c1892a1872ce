#include "scores/scan/numeral.h"

#include "base/memory.h"
#include "base/str.h"

#include <float.h>
#include <string.h>
#include <strings.h>

enum { LONGEST = 400, GROUP = 3 };

static bool digit_at(const char *at, const char *end) {
    return at < end && char_is_digit(*at);
}

static bool word_at(const char *at, const char *end) {
    return at < end && (char_is_letter(*at) || char_is_digit(*at) || *at == '_');
}

static bool mark_then_digit(const char *at, const char *end, char mark) {
    return at < end && *at == mark && digit_at(at + 1, end);
}

static const char *add_digits(const char *at, const char *end, uint64_t *digits) {
    uint64_t sum = *digits;
    for (; digit_at(at, end); at++)
        sum = sum * 10 + (uint64_t)(*at - '0');
    *digits = sum;
    return at;
}

static bool scan_not_finite(const char *at, const char *end, numeral *number) {
    static const char *const words[] = {"infinity", "inf32", "nan32", "inf", "nan"};
    if (end - at < 2 || (char_lower(at[1]) != 'n' && char_lower(at[1]) != 'a'))
        return false;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        size_t length = strlen(words[i]);
        if ((size_t)(end - at) < length || strncasecmp(at, words[i], length) != 0)
            continue;
        const char *after = at + length;
        number->length = (size_t)(after - number->text);
        return !word_at(after, end);
    }
    return false;
}

typedef enum { COMMA_SEPARATES, COMMA_GROUPS, COMMA_IS_POINT } comma_use;

/* What the comma means that follows a number's first digits, which begin at `first`.
 * Nothing is `before` a row's first cell, so there the separator after it tells. */
static comma_use use_of_comma(char before, const char *first, const char *comma, const char *end) {
    uint64_t ignored = 0;
    const char *next = before ? end : add_digits(comma + 1, end, &ignored);
    if (next < end && *next == ';')
        before = ';';
    if (before != ' ' && before != '=' && before != ';' && before != '\t' && before != '"')
        return COMMA_SEPARATES;
    bool grouped = comma - first <= GROUP && *first != '0';
    size_t commas = 0;
    const char *at = comma;
    for (; mark_then_digit(at, end, ','); commas++) {
        const char *group = at + 1;
        at = add_digits(group, end, &ignored);
        grouped &= at - group == GROUP;
        if (commas * GROUP > NUMERAL_MOST_DIGITS)
            return COMMA_SEPARATES;
    }
    if (grouped && before != ';')
        return COMMA_GROUPS;
    return commas == 1 && !mark_then_digit(at, end, '.') ? COMMA_IS_POINT : COMMA_SEPARATES;
}

/* NumPy writes 1.e-05, Julia 1.0f-5 and Fortran 1.0D-05. */
static const char *add_exponent(const char *at, const char *end, numeral *number) {
    const char *letter = at + (number->whole && end - at > 1 && at[0] == '.' && at[1] == 'e');
    if (end - letter < 2)
        return at;
    bool foreign = !number->whole && (*letter == 'f' || *letter == 'D');
    if (!foreign && char_lower(*letter) != 'e')
        return at;
    const char *first = letter + 1 + (letter[1] == '-' || letter[1] == '+');
    uint64_t size = 0;
    const char *after = add_digits(first, end, &size);
    if (after == first || after - first > GROUP || (foreign && word_at(after, end)))
        return at;
    number->exponent += letter[1] == '-' ? -(int32_t)size : (int32_t)size;
    number->whole = false;
    return after;
}

bool numeral_scan(const char *line, const char *at, const char *end, numeral *number) {
    *number = (numeral){.text = at, .negative = at < end && *at == '-'};
    const char *first = at + (at < end && (*at == '-' || *at == '+'));
    const char *next = add_digits(first, end, &number->digits);
    if (next == first && !mark_then_digit(first, end, '.'))
        return scan_not_finite(first, end, number);
    ptrdiff_t count = *first == '0' ? next - first - 1 : next - first;
    comma_use comma = COMMA_SEPARATES;
    if (mark_then_digit(next, end, ','))
        comma = use_of_comma((char)(at > line ? at[-1] : '\0'), first, next, end);
    for (; comma == COMMA_GROUPS && mark_then_digit(next, end, ','); count += GROUP)
        next = add_digits(next + 1, end, &number->digits);
    number->whole = comma != COMMA_IS_POINT && !mark_then_digit(next, end, '.');
    if (!number->whole) {
        const char *fraction = next + 1;
        next = add_digits(fraction, end, &number->digits);
        count += next - fraction;
        number->exponent = (int32_t)(fraction - next);
    }
    number->length = (size_t)(add_exponent(next, end, number) - at);
    number->plain = count <= NUMERAL_MOST_DIGITS;
    return true;
}

/* Rare, and kept out of line so that its buffer costs the common case nothing. */
__attribute__((noinline)) static double value_by_library(const numeral *number) {
    char text[LONGEST + 1];
    size_t length = 0;
    bool comma_is_point = !number->whole && !memchr(number->text, '.', number->length);
    for (size_t i = 0; i < number->length && length < LONGEST; i++) {
        char c = number->text[i];
        if (c == ',' && comma_is_point)
            text[length++] = '.';
        else if ((c == 'f' || c == 'D') && char_is_digit(number->text[i - 1]))
            text[length++] = 'e';
        else if (c != ',')
            text[length++] = c;
    }
    text[length] = '\0';
    return strtod(text, NULL);
}

/* One division of two exact operands is rounded correctly. In a wider type it is rounded twice,
 * which can go wrong only if the first result lies just halfway between two doubles. */
static bool divide_exactly(uint64_t digits, int32_t places, double *value) {
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (places < 0 || places >= (int32_t)COUNT_OF(powers))
        return false;
    if (digits >> DBL_MANT_DIG == 0) {
        *value = (double)(int64_t)digits / powers[places];
        return true;
    }
#if LDBL_MANT_DIG == 64 || LDBL_MANT_DIG == 113
    long double wide = (long double)digits / powers[places];
    *value = (double)wide;
    long double mirrored = wide + (wide - *value);
    return wide == *value || mirrored != (double)mirrored;
#else
    return false;
#endif
}

double numeral_value(const numeral *number) {
    double value = 0;
    if (!number->plain || !divide_exactly(number->digits, -number->exponent, &value))
        return value_by_library(number);
    return number->negative ? -value : value;
}
