/* Two runs may save under one name. The file then keeps its identity, so only the other run's
 * record shows that what it holds is no longer this run's. */
#include "base/str.h"
#include "catalog/surveyor.h"
#include "store/index.h"
#include "store/store.h"

#include <math.h>

static bool may_be_contested(const surveyor *s, const catalog_entry *entry) {
    return survey_due(s, entry) && entry->place == PLACE_ORIGINAL && entry->touched > 0 &&
           (entry->kind == KIND_NONE || entry->health != HEALTH_WRITING) &&
           !catalog_is_own_folder(entry->path, s->catalog->run_id);
}

static bool was_written_over(const surveyor *s, const catalog_entry *entry,
                             const observation *theirs) {
    AUTO_FREE char *real = scope_real(&s->scope, entry->path);
    AUTO_TREE tree = {0};
    checkpoint_tree_read(entry->path, &tree, NULL);
    for (size_t i = 0; i < tree.member_count; i++) {
        AUTO_FREE char *member = checkpoint_member_path(tree.form, real, tree.members[i].name);
        const observed_file *own = observe_find(s->asked->seen, member);
        const observed_file *other = observe_find(theirs, member);
        if (own && other && observed_file_is_written(other) &&
            other->touched.time > own->touched.time)
            return true;
    }
    return false;
}

static void yield_to(surveyor *s, const char *id, double since) {
    AUTO_RUN rival = {0};
    AUTO_OBSERVATION theirs = {0};
    if (str_equal(id, s->catalog->run_id) || !run_open(&rival, id, NULL))
        return;
    for (size_t i = 0; i < rival.state.attempt_count; i++) {
        const run_attempt *attempt = &rival.state.attempts[i];
        if (!attempt->ended.known || attempt->ended.value >= since)
            catalog_observe(&rival, attempt->number, &theirs);
    }
    for (size_t i = 0; theirs.file_count && i < s->catalog->count; i++) {
        catalog_entry *entry = &s->catalog->entries[i];
        if (may_be_contested(s, entry) && was_written_over(s, entry, &theirs)) {
            entry->kind = KIND_NONE;
            str_replace(&s->rival, id);
        }
    }
}

void survey_yield(surveyor *s) {
    double since = INFINITY;
    for (size_t i = s->catalog->count; json_object_size(s->due) && i > 0; i--)
        if (may_be_contested(s, &s->catalog->entries[i - 1]))
            since = fmin(since, s->catalog->entries[i - 1].touched);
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
