#include "scores/series/election.h"

#include <string.h>

/* Fewer values may fall by chance. */
enum { POINTS_TO_FALL = 5 };

static bool is_epochs_bar(const series *s) {
    return s->origin == ORIGIN_BAR && s->count && !isnan(series_last(s)->at.epoch);
}

/* Whether it began after the other's last point and has lasted for epochs, as a later stage's loss
 * of another name does. */
static bool succeeds(const series *a, const series *b) {
    return a->origin == b->origin && b->count && a->samples[0].serial > series_last(b)->serial &&
           series_last(a)->at.epoch >= a->samples[0].at.epoch + 2;
}

static bool outranks(const series *a, const series *b) {
    if (a->certain != b->certain)
        return a->certain;
    if (a->kind != b->kind && (a->kind <= NAME_LOWER || b->kind <= NAME_LOWER))
        return a->kind > b->kind;
    if (succeeds(a, b))
        return true;
    /* A bar has one point an epoch, however many steps it showed. */
    if (is_epochs_bar(a) ? b->lingers : is_epochs_bar(b) && a->lingers)
        return b->lingers;
    /* Terms that are listed below each step's loss are not it, however many lines they fill. */
    bool a_is_term = a->kind == NAME_PART_LOSS && a->origin == ORIGIN_SUMMARY;
    bool b_is_term = b->kind == NAME_PART_LOSS && b->origin == ORIGIN_SUMMARY;
    const series *other = a_is_term ? b : a;
    const series *term = a_is_term ? a : b;
    if (a_is_term != b_is_term && other->kind > NAME_PART_LOSS &&
        (other->origin != ORIGIN_SUMMARY || 2 * other->total > term->total))
        return b_is_term;
    if (a->total != b->total)
        return a->total > b->total;
    if (a->kind != b->kind)
        return a->kind > b->kind;
    return a->origin != b->origin ? a->origin > b->origin : b->uncounted && !a->uncounted;
}

/* The bare "train" of "train=0.3 val=0.4" is the loss as long as it behaves as one. */
static bool falls(series *s) {
    s->came_back = s->total > 1 && (s->came_back || series_last(s)->value >= s->samples[0].value);
    return s->total >= POINTS_TO_FALL && !s->came_back && s->samples[0].value > 0;
}

static bool is_bare_phase(const series *s) {
    return s->kind == NAME_UNFAMILIAR && s->phase &&
           names_traits(s->name, strlen(s->name)) == s->phase;
}

void election_follow_bare(series_set *set, series *s) {
    double first = s->samples[0].value;
    double value = series_last(s)->value;
    s->fell_back = !is_bare_phase(s) || !(value >= first && value <= 100);
    const score_sample *loss = series_last(set->loss);
    if (s->fell_back || s->total < POINTS_TO_FALL || value == first || !loss ||
        !(loss->value < set->loss->samples[0].value))
        return;
    for (size_t i = 0; i < set->count; i++)
        if (is_bare_phase(set->series[i]) && !set->series[i]->origin)
            set->series[i]->kind = NAME_HIGHER;
    set->revision++;
}

void election_consider(series_set *set, series *s) {
    bool stands = s->kind != NAME_UNFAMILIAR || falls(s);
    if (s == set->loss
            ? !stands
            : stands && series_is_established(s) && (!set->loss || outranks(s, set->loss))) {
        set->loss = stands ? s : NULL;
        set->revision++;
    }
}
