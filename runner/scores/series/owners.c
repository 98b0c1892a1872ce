#include "scores/series/owners.h"

/* Whether that value differs from the last one though training has not moved on. */
static bool contradicts(const series_set *set, const series *s, const line_entry *entry,
                        double value) {
    const score_sample *last = series_last(s);
    return last && last->serial >= set->stage_start && s->attempt == set->attempt &&
           last->value != value && series_set_compare(set, entry->at, last->at) <= 0;
}

static void drop_scores(series_set *set, bool of_clients) {
    for (size_t i = 0; i < set->count; i++)
        if (of_clients ? set->series[i]->of_client : set->series[i]->subject != 0)
            series_truncate(set->series[i], 0, -1);
    set->loss = series_last(set->loss) ? set->loss : NULL;
    set->revision++;
}

bool owners_is_one_client(series_set *set, const line_entry *entry) {
    if (!set->client) {
        set->client = entry->client;
    } else if (set->client != entry->client && !set->has_clients) {
        set->has_clients = true;
        drop_scores(set, true);
    }
    return set->has_clients;
}

bool owners_take_turns(series_set *set, series *loss, const line_entry *entry, double value) {
    if (set->models_take_turns || !loss || !loss->subject || loss->subject == entry->subject ||
        !(entry->own_epoch || entry->own_step) || !contradicts(set, loss, entry, value))
        return set->models_take_turns;
    if (set->turn && series_set_compare(set, entry->at, set->turn_at) <= 0)
        return false;
    uint64_t turn = loss->subject ^ entry->subject;
    set->models_take_turns = turn == set->turn;
    set->turn = turn;
    set->turn_at = entry->at;
    if (set->models_take_turns)
        drop_scores(set, false);
    return set->models_take_turns;
}

bool owners_is_one_part(const series_set *set, series *s, const line_entry *entry, double value) {
    /* Its second value under one heading follows the parts, and sums them up. */
    bool sums_up = s->part == entry->part;
    uint64_t earlier = s->part;
    s->part = entry->part;
    if (sums_up || s->has_parts)
        return !sums_up;
    const score_sample *loss = series_last(set->loss);
    if (!contradicts(set, s, entry, value) || (loss && loss->serial > series_last(s)->serial))
        return false;
    s->has_parts = true;
    if (earlier)
        series_truncate(s, s->count - 1, -1);
    return true;
}
