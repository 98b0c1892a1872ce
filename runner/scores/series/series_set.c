#include "scores/series/series_set.h"

#include <stdio.h>
#include <string.h>

/* How many samples a series keeps. */
enum { LOSS_LIMIT = 8192, EPOCH_LIMIT = 1 << 17, FULL_LIMIT = 1 << 23 };
/* Only so many series get the larger limit. */
enum { MOST_LONG_SERIES = 32 };

void series_set_free(series_set *set) {
    for (size_t i = 0; i < set->count; i++) {
        free(set->series[i]->samples);
        free(set->series[i]);
    }
    for (size_t i = 0; i < set->timer_count; i++)
        free(set->timers[i].name);
    free(set->timers);
    free(set->trace.samples);
}

static size_t limit_of(const series_set *set, const series *s) {
    if (set->detail != SCORE_KEEP_CURVE)
        return set->detail == SCORE_KEEP_ALL ? FULL_LIMIT : EPOCH_LIMIT;
    return s->kind >= NAME_HIGHER && set->count < MOST_LONG_SERIES ? LOSS_LIMIT
                                                                   : SHORT_SERIES_LIMIT;
}

/* The last places are kept for scores, so that other names cannot crowd them out. */
series *series_set_add(series_set *set, const series *wanted) {
    for (size_t i = 0; i < set->count; i++)
        if (set->series[i]->origin == wanted->origin &&
            set->series[i]->uncounted == wanted->uncounted &&
            str_equal(set->series[i]->name, wanted->name))
            return set->series[i];
    size_t reserved = wanted->origin ? 0 : wanted->kind >= NAME_HIGHER ? 16 : 64;
    if (set->count + reserved >= MOST_SERIES) {
        set->names_dropped = true;
        return NULL;
    }
    series *added = mem_alloc(1, sizeof *added);
    *added = *wanted;
    added->limit = limit_of(set, added);
    added->by_epoch = set->detail == SCORE_KEEP_EPOCHS;
    return set->series[set->count++] = added;
}

static series_origin origin_of(const field_map *map) {
    if (map->bar)
        return ORIGIN_BAR;
    return field_map_has(map, ROLE_STEP) || field_map_has(map, ROLE_BATCH) ? ORIGIN_STEP
                                                                           : ORIGIN_SUMMARY;
}

static reward_kind reward_of(const series *s) {
    bool scores_episode = s->episodic && names_mention(s->name, "score");
    if (s->kind != NAME_HIGHER || !(names_is_reward(s->name) || scores_episode))
        return REWARD_NONE;
    return names_is_mean(s->name) ? REWARD_MEAN : REWARD_EPISODE;
}

series *series_set_find(series_set *set, const line_entry *entry, mapped_field *field) {
    const field_map *map = entry->line->map;
    bool moved = line_entry_holds_out(entry, field);
    if (field->series && !moved)
        return field->series;
    series wanted = {.kind = field->kind,
                     .phase = moved ? entry->held_out : field->phase,
                     .validation = field->validation || moved,
                     .format = map->format,
                     .certain = map->certain,
                     .leads = field == map->fields || field_map_has_counter(map),
                     .apart = map->loss == NO_INDEX,
                     .episodic = map->episodic};
    if (moved && field->phase)
        snprintf(wanted.name, sizeof wanted.name, "test_%.58s", field->name);
    else
        names_spell(wanted.name, field->name, strlen(field->name), moved ? entry->held_out : 0);
    if (!moved && field - map->fields == map->loss)
        wanted.origin = origin_of(map);
    wanted.uncounted = wanted.origin == ORIGIN_SUMMARY && !field_map_has_counter(map);
    wanted.reward = reward_of(&wanted);
    wanted.doubtful = !map->trusted && !field_map_has_counter(map) &&
                      (wanted.validation ? map->tentative
                                         : field->kind < NAME_SOME_LOSS && map->field_count == 1);
    series *found = series_set_add(set, &wanted);
    if (found && !wanted.doubtful)
        found->doubtful = false;
    if (!moved)
        field->series = found;
    return found;
}

void series_set_add_timer(series_set *set, const char *name, size_t length, double seconds,
                          opt_real joules) {
    score_timer *timer = NULL;
    for (size_t i = 0; !timer && i < set->timer_count; i++)
        if (!strncmp(set->timers[i].name, name, length) && !set->timers[i].name[length])
            timer = &set->timers[i];
    if (!timer && set->timer_count == MOST_TIMERS) {
        set->names_dropped = true;
        return;
    }
    if (!timer) {
        timer = ARRAY_ADD(set->timers, set->timer_count);
        timer->name = str_ndup(name, length);
    }
    timer->count++;
    timer->seconds += seconds;
    if (joules.known)
        timer->joules = known_real(timer->joules.value + joules.value);
}

void series_set_name_epoch(series_set *set, double epoch) {
    for (size_t i = 0; i < set->count; i++) {
        series *s = set->series[i];
        for (size_t at = s->count; at > 0 && isnan(s->samples[at - 1].at.epoch); at--)
            s->samples[at - 1].at.epoch = epoch;
    }
}

void series_set_forget_steps(series_set *set) {
    for (size_t i = 0; i < set->count; i++) {
        series *s = set->series[i];
        for (size_t at = 0; at < s->count; at++)
            s->samples[at].at.step = -1;
        s->steps = STEPS_UNKNOWN;
    }
}

bool series_set_is_past_loss(const series_set *set, score_position at) {
    const score_sample *last = series_last(set->loss);
    return !last || series_set_compare(set, at, last->at) > 0;
}
