#include "catalog/last_save.h"

#include <math.h>

static const catalog_entry *newest_save(const catalog *c) {
    const catalog_entry *newest = NULL;
    for (const catalog_entry *each = c->entries; each < c->entries + c->count; each++)
        if (each->attempt > 0 && each->kind != KIND_NONE && each->place == PLACE_ORIGINAL &&
            (!newest || each->shape.modified >= newest->shape.modified))
            newest = each;
    return newest;
}

const catalog_entry *last_save_if_broken(const catalog *c, int64_t attempt) {
    const catalog_entry *newest = newest_save(c);
    return newest && newest->attempt == attempt && newest->health == HEALTH_BROKEN ? newest : NULL;
}

bool last_save_is_current(const catalog *c, const score_progress *now, double scored_after) {
    const catalog_entry *newest = newest_save(c);
    if (!newest || newest->health != HEALTH_GOOD)
        return false;
    const checkpoint_scores *at = &newest->scores;
    bool has_step = at->step.known && now->step.known;
    bool has_epoch = at->epoch.known && now->epoch.known;
    if (!has_step && !has_epoch)
        return newest->shape.modified >= scored_after;
    return (!has_step || at->step.value >= now->step.value) &&
           (!has_epoch || at->epoch.value >= now->epoch.value);
}
