#include "scores/series/summary.h"

/* So many of a line's fields are compared with earlier ones. */
enum { MOST_RECALLED = 8 };

/* The last sample of this stage that is at that position, or NULL. */
static const score_sample *sample_at(const series_set *set, const series *s, score_position at) {
    size_t low = 0;
    for (size_t high = s->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (s->samples[middle].serial < set->stage_start ||
            series_set_compare(set, s->samples[middle].at, at) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    const score_sample *found = low ? &s->samples[low - 1] : NULL;
    return found && found->serial >= set->stage_start && found->at.epoch == at.epoch ? found : NULL;
}

/* Positive if a score of that name had that value then, as far as it is printed now; negative if
 * it had another; 0 if it had none. */
static int recall(const series_set *set, const mapped_field *field, const numeral *printed,
                  score_position at) {
    double value = numeral_value(printed);
    double rounding = 0.51 * pow(10, printed->exponent);
    int answer = 0;
    for (size_t i = 0; i < set->count && answer <= 0; i++) {
        const series *s = set->series[i];
        if (s->validation != field->validation || s->kind < NAME_HIGHER ||
            !names_likeness(field->name, s->name))
            continue;
        const score_sample *then = sample_at(set, s, at);
        answer = !then ? answer : fabs(then->value - value) <= rounding ? 1 : -1;
    }
    return answer;
}

bool summary_repeats(const series_set *set, const line_entry *entry) {
    const score_sample *last = series_last(set->loss);
    if (!last || entry->own_step || set->loss->attempt != set->attempt ||
        !series_same_writer(set->loss->writer, entry->writer) ||
        !(entry->at.epoch < last->at.epoch ||
          (set->in_summary && entry->at.epoch == last->at.epoch)))
        return false;
    const field_map *map = entry->line->map;
    bool recalled = false;
    for (size_t i = 0; i < map->field_count && i < MOST_RECALLED; i++) {
        const mapped_field *field = &map->fields[i];
        int answer = field->kind < NAME_HIGHER || field->divisor != NO_INDEX
                         ? 0
                         : recall(set, field, &entry->line->numbers[field->number],
                                  (score_position){entry->at.epoch, -1});
        if (answer < 0)
            return false;
        recalled |= answer > 0;
    }
    return recalled;
}
