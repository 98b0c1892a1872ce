#include "scores/series/skip_redraws.h"

#include "text/display.h"

#include <string.h>

enum { LONGEST_DRAWING = 1024, BLOCK = 16, MOST_STEP_DIGITS = 15 };

typedef unsigned char block __attribute__((vector_size(BLOCK)));

/* What each byte of a drawing may be: from `lowest` to `span` above that. */
typedef struct {
    unsigned char lowest[LONGEST_DRAWING + BLOCK], span[LONGEST_DRAWING + BLOCK];
    size_t length;
    size_t step_at, step_length;
} drawing;

static bool fits(const drawing *d, const char *bytes) {
    block outside = {0};
    for (size_t at = 0; at < d->length; at += BLOCK) {
        block text;
        block lowest;
        block span;
        memcpy(&text, bytes + at, BLOCK);
        memcpy(&lowest, d->lowest + at, BLOCK);
        memcpy(&span, d->span + at, BLOCK);
        outside |= (block)(text - lowest > span);
    }
    uint64_t halves[2];
    memcpy(halves, &outside, BLOCK);
    return !(halves[0] | halves[1]);
}

/* Where each byte of the clean line lies in the raw one. False if its numbers were rewritten. */
static bool find_offsets(uint16_t *offsets, const text_line *line, const char *raw, size_t length) {
    size_t clean = 0;
    for (size_t at = 0; at < length && clean < line->length; at++) {
        if (raw[at] == line->text[clean]) {
            offsets[clean++] = (uint16_t)at;
            continue;
        }
        size_t escape = display_escape_length(raw + at, length - at);
        if (!escape)
            return false;
        at += escape - 1;
    }
    return clean == line->length;
}

/* Other counters must stay as they are, and so must validation scores, which a bar gains only once.
 * Digits beside a comma decide what it means. */
static bool may_change(const parsed_line *line, int index, int step) {
    const field_map *map = line->map;
    const numeral *number = &line->numbers[index];
    for (size_t role = 0; role < ROLE_COUNT; role++)
        if (map->roles[role] == index && index != step)
            return false;
    for (size_t i = 0; map->validates && i < map->field_count; i++)
        if (map->fields[i].number + map->fields[i].is_mean == index && map->fields[i].validation)
            return false;
    const char *after = number->text + number->length;
    bool comma_follows =
        after + 1 < line->line.text + line->line.length && *after == ',' && char_is_digit(after[1]);
    return number->plain && !comma_follows && !memchr(number->text, ',', number->length);
}

static bool describe(drawing *d, const parsed_line *last, const char *raw, int step) {
    uint16_t offsets[LONGEST_DRAWING];
    if (last->line.length > d->length || !find_offsets(offsets, &last->line, raw, d->length))
        return false;
    memcpy(d->lowest, raw, d->length);
    memset(d->span, 0, d->length);
    memset(d->lowest + d->length, 0, BLOCK);
    memset(d->span + d->length, 0xFF, BLOCK);
    for (int i = 0; i < (int)last->number_count; i++) {
        const numeral *number = &last->numbers[i];
        const uint16_t *places = offsets + (number->text - last->line.text);
        size_t length = may_change(last, i, step) ? number->length : 0;
        /* An exponent's digits stay, as others could make the number infinite. */
        for (size_t at = 0; at < length && !char_is_letter(number->text[at]); at++) {
            if (char_is_digit(number->text[at])) {
                d->lowest[places[at]] = '0';
                d->span[places[at]] = 9;
            }
        }
    }
    const numeral *number = &last->numbers[step];
    const uint16_t *places = offsets + (number->text - last->line.text);
    d->step_at = places[0];
    d->step_length = number->length;
    return d->span[d->step_at] && places[number->length - 1] == d->step_at + number->length - 1;
}

static uint64_t step_of(const drawing *d, const char *bytes) {
    uint64_t step = 0;
    for (size_t i = 0; i < d->step_length; i++)
        step = step * 10 + (uint64_t)(bytes[d->step_at + i] - '0');
    return step;
}

/* While one bar is all of the loss, its drawings are the curve. */
static bool is_plain_redraw(const series_set *set, const parsed_line *last) {
    const field_map *map = last->map;
    if (!map->bar || map->loss == NO_INDEX || !set->loss ||
        map->fields[map->loss].series != set->loss || set->loss->total < 2 ||
        set->loss->not_finite || map->may_recall || field_map_has(map, ROLE_STEP) ||
        !field_map_has(map, ROLE_BATCHES))
        return false;
    const numeral *step = &last->numbers[map->roles[ROLE_BATCH]];
    return map->fields[map->loss].divisor == NO_INDEX && step->whole &&
           step->length <= MOST_STEP_DIGITS &&
           (int64_t)step->digits == series_last(set->loss)->at.step;
}

size_t skip_redraws(const series_set *set, const parsed_line *last, const char *raw,
                    const char *bytes, size_t count) {
    drawing d;
    d.length = (size_t)(bytes - raw);
    if (d.length > LONGEST_DRAWING || count < 2 * d.length + BLOCK ||
        bytes[d.length - 1] != bytes[-1] || !is_plain_redraw(set, last) ||
        !describe(&d, last, raw, last->map->roles[ROLE_BATCH]))
        return 0;
    uint64_t total = last->numbers[last->map->roles[ROLE_BATCHES]].digits;
    uint64_t step = step_of(&d, raw);
    size_t size = 0;
    for (; count - size >= d.length + BLOCK && fits(&d, bytes + size); size += d.length) {
        uint64_t next = step_of(&d, bytes + size);
        char after = bytes[size + d.length];
        if (next <= step || next >= total || after == '\r' || after == '\b' || !after)
            break;
        step = next;
    }
    return size ? size - d.length : 0;
}
