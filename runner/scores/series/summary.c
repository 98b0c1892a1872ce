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
    return found && found->serial >= set->stage_start &&
                   (at.step < 0 ? found->at.epoch == at.epoch : found->at.step == at.step) &&
                   !series_set_compare(set, found->at, at)
               ? found
               : NULL;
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

static const series *first_score(const series_set *set) {
    for (size_t i = 0; i < set->count; i++)
        if (set->series[i]->kind >= NAME_HIGHER && set->series[i]->total > 1)
            return set->series[i];
    return NULL;
}

bool summary_repeats(const series_set *set, const line_entry *entry) {
    const series *guide = set->loss ? set->loss : first_score(set);
    const score_sample *last = series_last(guide);
    /* Steps that repeat with no evaluation are a second run with the same seed. */
    if (!last || (entry->own_step && !entry->line->map->validates))
        return false;
    score_position at = {entry->at.epoch, entry->own_step ? entry->at.step : -1};
    int order = series_set_compare(set, at, last->at);
    if (order > 0 || (order == 0 && !set->in_summary) || guide->attempt != set->attempt ||
        !series_same_writer(guide->writer, entry->writer))
        return false;
    const field_map *map = entry->line->map;
    bool recalled = false;
    for (size_t i = 0; i < map->field_count && i < MOST_RECALLED; i++) {
        const mapped_field *field = &map->fields[i];
        int answer =
            field->kind < NAME_HIGHER || field->divisor != NO_INDEX
                ? 0
                : recall(set, field, &entry->line->numbers[field->number + field->is_mean], at);
        if (answer < 0)
            return false;
        recalled |= answer > 0;
    }
    return recalled;
}
