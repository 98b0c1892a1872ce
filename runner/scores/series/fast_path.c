#include "scores/series/fast_path.h"

#include "scores/series/counts.h"
#include "scores/series/election.h"

#include <string.h>

/* What a stretch's lines must have in common with the one before it. */
typedef struct {
    const field_map *map;
    int counter;   /* which number it is */
    bool by_epoch; /* it is a fractional epoch, as Hugging Face prints, not a step */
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
        set->loss->not_finite || set->loss->kind == NAME_UNFAMILIAR ||
        map->subject_number != NO_INDEX || map->client_number != NO_INDEX)
        return false;
    for (size_t i = 0; i < map->field_count; i++) {
        const series *s = map->fields[i].series;
        if (!series_last(s) || series_last(s)->serial != set->serial || s->open ||
            s->reward == REWARD_EPISODE || election_watches(s) ||
            map->fields[i].divisor != NO_INDEX || map->fields[i].addends || map->fields[i].is_mean)
            return false;
    }
    return true;
}

static bool begin_stretch(stretch *s, const parsed_line *last) {
    const field_map *map = last->map;
    s->map = map;
    s->counter = map->roles[field_map_has(map, ROLE_STEP) ? ROLE_STEP : ROLE_BATCH];
    s->by_epoch = s->counter == NO_INDEX && !map->validates;
    s->counter = s->by_epoch ? map->roles[ROLE_EPOCH] : s->counter;
    s->fixed_count = 0;
    for (size_t role = 0; role < ROLE_COUNT; role++) {
        int number = map->roles[role];
        if (number == NO_INDEX || number == s->counter)
            continue;
        const numeral *value = &last->numbers[number];
        if (!value->plain || value->negative)
            return false;
        s->fixed[s->fixed_count].number = number;
        s->fixed[s->fixed_count].digits = value->digits;
        s->fixed[s->fixed_count++].exponent = value->exponent;
    }
    return s->counter != NO_INDEX && !map->ends_epoch && !map->may_recall &&
           counts_multiplier(last, &last->numbers[s->counter]) == 1;
}

/* Moves `at` to the line's position. False if that is no plain advance. */
static bool goes_on(const stretch *s, const numeral *numbers, score_position *at) {
    for (size_t i = 0; i < s->fixed_count; i++) {
        const numeral *value = &numbers[s->fixed[i].number];
        if (!value->plain || value->negative || value->digits != s->fixed[i].digits ||
            value->exponent != s->fixed[i].exponent)
            return false;
    }
    const numeral *counter = &numbers[s->counter];
    if (!counter->plain || counter->negative)
        return false;
    score_position before = *at;
    if (!s->by_epoch) {
        at->step = (int64_t)counter->digits;
        return counter->whole && counter->digits <= COUNTS_LARGEST && at->step > before.step;
    }
    at->epoch = numeral_value(counter);
    /* Three places may be a group of digits, which only the usual way can tell. */
    return at->epoch >= before.epoch && at->epoch <= COUNTS_LARGEST && counter->exponent != -3;
}

/* Whether the last line's own counter put it where it is. */
static bool starts_at(const stretch *s, const parsed_line *last, score_position at) {
    score_position own = {at.epoch, at.step - !s->by_epoch};
    return goes_on(s, last->numbers, &own) && own.step == at.step &&
           (!s->by_epoch || (own.epoch == at.epoch && at.step < 0 && at.epoch != floor(at.epoch)));
}

size_t fast_path_read(series_set *set, const parsed_line *last, shape *scratch, const char *bytes,
                      size_t count) {
    stretch s;
    if (!was_plain_append(set, last->map) || !begin_stretch(&s, last) ||
        !starts_at(&s, last, series_last(set->loss)->at))
        return 0;
    score_position at = series_last(set->loss)->at;
    const mapped_field *fields = s.map->fields;
    const size_t field_count = s.map->field_count;
    /* A line's values wait until the next line proves to go on too. */
    double rows[2][MOST_FIELDS];
    double *waiting = rows[0];
    double *values = rows[1];
    double waiting_sum = set->loss->line_sum;
    const char *end = bytes + count;
    const char *held = bytes;
    for (const char *line = bytes, *next = NULL;; held = line, line = next) {
        score_position ahead = at;
        next = shape_fit_raw(scratch, last->cached, line, end);
        if (!next || next - line > LINES_LIMIT || !goes_on(&s, scratch->numbers, &ahead))
            break;
        double sum = 0;
        for (size_t i = 0; i < field_count; i++)
            sum += values[i] = numeral_value(&scratch->numbers[fields[i].number]);
        /* Without a step, only its values tell a line from another rank's repeat of it. */
        /* A loss of 0 may stand for a NaN. */
        if (!isnormal(values[s.map->loss]) || (s.by_epoch && sum == waiting_sum))
            break;
        if (line > bytes) {
            set->serial++;
            set->loss->line_sum = waiting_sum;
            for (size_t i = 0; i < field_count; i++)
                series_append(fields[i].series, at, waiting[i], set->serial);
        }
        double *spare = waiting;
        waiting = values;
        values = spare;
        waiting_sum = sum;
        at = ahead;
    }
    return (size_t)(held - bytes);
}
