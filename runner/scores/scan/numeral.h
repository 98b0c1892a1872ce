/* Numbers as logs write them: 12, -0.5, 1e-3, 0.9f0, .25, 6,697, 0,43, nan, -inf. Reading a big log
 * is mostly reading its numbers, so the common case is inline. */
#pragma once

#include "base/str.h"

#include <endian.h>
#include <stdint.h>
#include <string.h>

enum { NUMERAL_MOST_DIGITS = 19 };

/* Most numbers in a log are never asked for, so the value is worked out only on request. */
typedef struct {
    const char *text;
    size_t length;
    uint64_t digits; /* without the point; meaningless unless `plain` */
    int32_t exponent;
    bool whole, negative;
    bool plain; /* the value is exactly digits * 10^exponent, give or take the sign */
} numeral;

/* Reads the number that starts at `at`, if one does. `line` is where the text begins: what
 * precedes a number tells a comma inside it from one between two columns. */
bool numeral_scan(const char *line, const char *at, const char *end, numeral *number);
/* The nearest double, as strtod gives it. */
double numeral_value(const numeral *number);

/* Eight characters, with each digit as its value. */
static inline uint64_t numeral_load(const char *at) {
    uint64_t word = 0;
    memcpy(&word, at, sizeof word);
    return le64toh(word) ^ 0x3030303030303030;
}

/* Has bits in the first byte that was no digit, and in none before it. */
static inline uint64_t numeral_others(uint64_t word) {
    return (word | (word + 0x0606060606060606)) & 0xF0F0F0F0F0F0F0F0;
}

/* The number that eight digits spell: pairs are joined, then fours, then the halves. */
static inline uint64_t numeral_join(uint64_t word) {
    word = (word * (1 + (10 << 8)) >> 8) & 0x00FF00FF00FF00FF;
    word = (word * (1 + (100 << 16)) >> 16) & 0x0000FFFF0000FFFF;
    return word * (1 + (10000ULL << 32)) >> 32;
}

/* Whether an exponent or more digits may follow where plain digits end. */
static inline bool numeral_may_go_on(const char *after) {
    char letter = (char)(*after | ' ');
    return (letter >= 'd' && letter <= 'f') || (*after == ',' && char_is_digit(after[1])) ||
           (*after == '.' && after[1] == 'e');
}

/* numeral_scan, but quicker for up to seven digits, with or without a fraction. */
static inline bool numeral_scan_quickly(const char *line, const char *at, const char *end,
                                        numeral *number) {
    /* With so much room, no step needs to look out for the end. */
    if (end - at < 40)
        return numeral_scan(line, at, end, number);
    uint64_t word = numeral_load(at);
    uint64_t others = numeral_others(word);
    unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 0;
    if (!count)
        return numeral_scan(line, at, end, number);
    uint64_t digits = count == 1 ? word & 0xFF : numeral_join(word << (64 - 8 * count));
    const char *after = at + count;
    ptrdiff_t places = 0;
    if (*after == '.' && char_is_digit(after[1])) {
        const char *fraction = ++after;
        count -= !digits;
        for (; after - fraction < 16 && !numeral_others(word = numeral_load(after)); after += 8)
            digits = digits * 100000000 + numeral_join(word);
        for (; char_is_digit(*after) && after - fraction <= NUMERAL_MOST_DIGITS; after++)
            digits = digits * 10 + (uint64_t)(*after - '0');
        places = after - fraction;
    }
    if (count + places > NUMERAL_MOST_DIGITS || (*after > ' ' && numeral_may_go_on(after)))
        return numeral_scan(line, at, end, number);
    *number = (numeral){at, (size_t)(after - at), digits, (int32_t)-places, !places, false, true};
    return true;
}
