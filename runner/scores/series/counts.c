#include "scores/series/counts.h"

#include <math.h>

enum { GROUP = 3 };

double counts_multiplier(const parsed_line *r, const numeral *number) {
    const char *after = number->text + number->length;
    const char *end = r->line.text + r->line.length;
    if (after == end || *after < 'B' || (after + 1 < end && shape_is_word(after[1])))
        return 1;
    return char_lower(*after) == 'k' ? 1e3 : *after == 'M' ? 1e6 : *after == 'B' ? 1e9 : 1;
}

static bool has_decimal_comma(const parsed_line *r) {
    for (size_t i = 0; i < r->map->field_count; i++) {
        const numeral *number = &r->numbers[r->map->fields[i].number];
        if (!number->whole && memchr(number->text, ',', number->length) &&
            !memchr(number->text, '.', number->length))
            return true;
    }
    return false;
}

/* 1.000 is a thousand beside a decimal comma, and where it would fall behind a step such as 500:
 * whatever wrote that would not give a 1 three places. */
static bool is_in_groups(counter_style *style, const parsed_line *r, const numeral *number,
                         bool falls_behind) {
    if (number->exponent != -GROUP || number->length <= GROUP + 1 ||
        number->length > 2 * GROUP + 1 || *number->text < '1')
        return false;
    char mark = number->text[number->length - GROUP - 1];
    if (mark == ',')
        return falls_behind;
    style->groups |= mark == '.' && (falls_behind || has_decimal_comma(r));
    return mark == '.' && style->groups;
}

static bool is_digits(const numeral *number) {
    return number->whole && number->plain && !number->negative;
}

/* For a number that is more than digits. NaN if it counts nothing. */
static double count_of(number_role role, counter_style *style, const parsed_line *r, int64_t step) {
    const numeral *number = &r->numbers[r->map->roles[role]];
    double multiplier = counts_multiplier(r, number);
    bool plain = false;
    double value = numeral_value(number);
    if (multiplier > 1) {
        value = round(value * multiplier);
        plain = true;
    } else if (is_in_groups(style, r, number,
                            role == ROLE_STEP && style->plain_steps && value < (double)step)) {
        value = (double)number->digits;
        plain = true;
    }
    bool whole = plain || value == floor(value);
    if (role != ROLE_STEP)
        return whole || role == ROLE_EPOCH || role == ROLE_SET_EPOCHS ? value : NAN;
    style->plain_steps |= plain;
    style->doubtful = !style->plain_steps && (style->doubtful || !whole);
    bool same_rounded = multiplier > 1 && value == (double)step;
    return whole && !style->doubtful && !same_rounded ? value : NAN;
}

/* Most lines have few of the roles, so a loop that stayed one would be most of the work. */
void counts_read(counters *c, counter_style *style, const parsed_line *r, int64_t step) {
    for (size_t role = 0; role < COUNT_OF(c->of); role++)
        c->of[role] = NAN;
#pragma GCC unroll 16
    for (number_role role = 0; role < COUNT_OF(c->of); role++) {
        if (!field_map_has(r->map, role))
            continue;
        const numeral *number = &r->numbers[r->map->roles[role]];
        bool plain = is_digits(number) && counts_multiplier(r, number) == 1;
        style->plain_steps |= plain && role == ROLE_STEP;
        double value = plain ? (double)number->digits : count_of(role, style, r, step);
        if (value >= 0 && value <= COUNTS_LARGEST)
            c->of[role] = value;
    }
}
