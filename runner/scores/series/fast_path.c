#include "scores/series/fast_path.h"

#include "scores/series/counts.h"

#include <string.h>

/* What a stretch's lines must have in common with the one before it. */
typedef struct {
    const field_map *map;
    int step; /* which number it is */
    struct {
        int number;
        uint64_t digits;
        int32_t exponent;
    } fixed[ROLE_COUNT];
    size_t fixed_count;
} stretch;

/* Whether every value of the last line was added to its series as a new, final sample. */
static bool was_plain_append(const series_set *set, const field_map *map) {
    if (map->loss == NO_INDEX || map->fields[map->loss].series != set->loss || !set->loss ||
        set->loss->not_finite)
        return false;
    for (size_t i = 0; i < map->field_count; i++) {
        const series *s = map->fields[i].series;
        if (!series_last(s) || series_last(s)->serial != set->serial || s->open ||
            map->fields[i].divisor != NO_INDEX || map->fields[i].addends)
            return false;
    }
    return true;
}

static bool begin_stretch(stretch *s, const parsed_line *last) {
    const field_map *map = last->map;
    s->map = map;
    s->step = map->roles[field_map_has(map, ROLE_STEP) ? ROLE_STEP : ROLE_BATCH];
    s->fixed_count = 0;
    for (size_t role = 0; role < ROLE_COUNT; role++) {
        int number = map->roles[role];
        if (number == NO_INDEX || number == s->step)
            continue;
        const numeral *value = &last->numbers[number];
        if (!value->plain || value->negative)
            return false;
        s->fixed[s->fixed_count].number = number;
        s->fixed[s->fixed_count].digits = value->digits;
        s->fixed[s->fixed_count++].exponent = value->exponent;
    }
    return s->step != NO_INDEX && !map->ends_epoch && !map->may_recall &&
           counts_multiplier(last, &last->numbers[s->step]) == 1;
}

static bool goes_on(const stretch *s, const numeral *numbers, int64_t last_step) {
    for (size_t i = 0; i < s->fixed_count; i++) {
        const numeral *value = &numbers[s->fixed[i].number];
        if (!value->plain || value->negative || value->digits != s->fixed[i].digits ||
            value->exponent != s->fixed[i].exponent)
            return false;
    }
    const numeral *step = &numbers[s->step];
    return step->whole && step->plain && !step->negative && step->digits <= COUNTS_LARGEST &&
           (int64_t)step->digits > last_step;
}

size_t fast_path_read(series_set *set, const parsed_line *last, shape *scratch, const char *bytes,
                      size_t count) {
    stretch s;
    if (!was_plain_append(set, last->map) || !begin_stretch(&s, last))
        return 0;
    score_position at = series_last(set->loss)->at;
    if (!goes_on(&s, last->numbers, at.step - 1) ||
        (int64_t)last->numbers[s.step].digits != at.step)
        return 0;
    const mapped_field *fields = s.map->fields;
    const size_t field_count = s.map->field_count;
    double values[MOST_FIELDS];
    const char *end = bytes + count;
    const char *held = bytes; /* the line whose values wait until the next proves to go on too */
    for (const char *line = bytes, *next = NULL;; held = line, line = next) {
        next = shape_fit_raw(scratch, last->cached, line, end);
        if (!next || next - line > LINES_LIMIT || !goes_on(&s, scratch->numbers, at.step))
            break;
        if (line > bytes) {
            if (!isfinite(values[s.map->loss]))
                break;
            set->serial++;
            for (size_t i = 0; i < field_count; i++)
                series_append(fields[i].series, at, values[i], set->serial);
        }
        at.step = (int64_t)scratch->numbers[s.step].digits;
        for (size_t i = 0; i < field_count; i++)
            values[i] = numeral_value(&scratch->numbers[fields[i].number]);
    }
    return (size_t)(held - bytes);
}
