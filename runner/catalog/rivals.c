/* Two runs may save under one name. The file then keeps its identity, so only the other run's
 * record shows that what it holds is no longer this run's. If both had it open at once, it may hold
 * the bytes of either, and is neither's. */
#include "base/str.h"
#include "catalog/surveyor.h"
#include "os/path.h"
#include "run/events.h"
#include "store/index.h"
#include "store/store.h"

#include <math.h>

/* No save keeps a file open for longer than these allow: seconds, and bytes a second. */
static const double SLOWEST_START = 60, SLOWEST_RATE = 1e6;

static bool may_be_contested(const surveyor *s, const catalog_entry *entry) {
    return survey_due(s, entry) && entry->place == PLACE_ORIGINAL && entry->touched > 0 &&
           (entry->kind == KIND_NONE || entry->health != HEALTH_WRITING) &&
           !catalog_is_own_folder(entry->path, s->catalog->run_id);
}

typedef struct {
    run run;
    observation seen;
} rival;

static void rival_free(rival *other) {
    run_close(&other->run);
    observe_free(&other->seen);
}

typedef struct {
    const char *name;
    double opened;
    bool found;
} closing_search;

static void find_closing(void *context, const json_t *event) {
    closing_search *search = context;
    if (events_kind(event) != EVENT_CHECKPOINT)
        return;
    catalog_entry entry = catalog_entry_parse(event);
    search->found |= entry.kind != KIND_NONE && entry.health == HEALTH_GOOD &&
                     entry.touched >= search->opened &&
                     str_equal(path_name(entry.name), search->name);
    catalog_entry_free(&entry);
}

static bool had_ended(const run_state *state, int64_t attempt, double time) {
    for (size_t i = 0; i < state->attempt_count; i++)
        if (state->attempts[i].number == attempt)
            return state->attempts[i].ended.known && state->attempts[i].ended.value < time;
    return false;
}

/* Whether it may still have been writing to that file when this run opened it. Closing leaves no
 * record, but its supervisor calls a save good only once it is closed. */
static bool may_overlap(const rival *other, const observed_file *theirs, const observed_file *own,
                        const catalog_entry *entry) {
    double longest = SLOWEST_START + (double)entry->shape.size / SLOWEST_RATE;
    closing_search search = {path_name(entry->name), theirs->touched.time, false};
    bool was_renamed = theirs->former_path && theirs->touched.order > theirs->began.order;
    if (was_renamed || theirs->inode != own->inode ||
        theirs->touched.time + longest < own->began.time ||
        had_ended(&other->run.state, theirs->touched.attempt, own->began.time))
        return false;
    owner_read(other->run.dir, "events", &(owner_cursor){0}, find_closing, &search);
    return !search.found;
}

static bool was_written_over(const surveyor *s, const catalog_entry *entry, const rival *other) {
    AUTO_FREE char *real = scope_real(&s->scope, entry->path);
    AUTO_TREE tree = {0};
    checkpoint_tree_read(entry->path, &tree, NULL);
    for (size_t i = 0; i < tree.member_count; i++) {
        AUTO_FREE char *member = checkpoint_member_path(tree.form, real, tree.members[i].name);
        const observed_file *own = observe_find(s->asked->seen, member);
        const observed_file *theirs = observe_find(&other->seen, member);
        if (own && theirs && observed_file_is_written(theirs) &&
            (theirs->touched.time > own->touched.time || may_overlap(other, theirs, own, entry)))
            return true;
    }
    return false;
}

static void yield_to(surveyor *s, const char *id, double since) {
    AUTO(rival_free) rival other = {0};
    if (str_equal(id, s->catalog->run_id) || !run_open(&other.run, id, NULL))
        return;
    for (size_t i = 0; i < other.run.state.attempt_count; i++) {
        const run_attempt *attempt = &other.run.state.attempts[i];
        if (!attempt->ended.known || attempt->ended.value >= since)
            catalog_observe(&other.run, attempt->number, &other.seen);
    }
    for (size_t i = 0; other.seen.file_count && i < s->catalog->count; i++) {
        catalog_entry *entry = &s->catalog->entries[i];
        if (may_be_contested(s, entry) && was_written_over(s, entry, &other)) {
            entry->kind = KIND_NONE;
            str_replace(&s->rival, id);
        }
    }
}

void survey_yield(surveyor *s) {
    double since = INFINITY;
    for (size_t i = s->catalog->count; json_object_size(s->due) && i > 0; i--)
        if (may_be_contested(s, &s->catalog->entries[i - 1]))
            since = fmin(since, s->catalog->entries[i - 1].began.time.value);
    if (isinf(since))
        return;
    AUTO_STRVEC ids = {0};
    /* While nobody watched, any number of runs may have come and gone. */
    if (s->asked->moment != SURVEY_DURING && since < s->asked->watched_since) {
        store_list(&ids);
    } else {
        index_read(INDEX_ACTIVE, &ids);
        index_read(INDEX_ENDED, &ids);
    }
    for (size_t i = 0; i < ids.count; i++)
        yield_to(s, ids.items[i], since);
}
