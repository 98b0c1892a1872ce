/* Finds in checkpoint.dir what the observer's record cannot show. */
#include "base/str.h"
#include "catalog/existing.h"
#include "catalog/witness.h"
#include "os/path.h"

/* Its keys are the paths that the catalogue accounts for. */
static json_t *recorded_paths(const catalog *c) {
    json_t *stamps = json_object();
    for (size_t i = 0; i < c->count; i++) {
        const catalog_entry *entry = &c->entries[i];
        AUTO_FREE char *packed = catalog_path_at(c, entry, PLACE_PACKED);
        if (entry->place == PLACE_ORIGINAL)
            json_object_set_new_nocheck(stamps, entry->path, json_true());
        if (entry->place == PLACE_PACKED ||
            (entry->sha256.hex[0] && !str_ends_with(entry->path, ".gz")))
            json_object_set_new_nocheck(stamps, packed, json_true());
    }
    return stamps;
}

bool survey_search(surveyor *s) {
    errinfo trouble;
    checkpoint_listing *listing = &s->listing;
    const strvec *skipped = s->asked->moment == SURVEY_DURING ? s->asked->data_folders : NULL;
    s->searched = true;
    if (!scope_scan(&s->scope, skipped, listing, &trouble)) {
        s->trouble = trouble;
        return false;
    }
    AUTO_JSON *recorded = recorded_paths(s->catalog);
    size_t kept = 0;
    for (size_t i = 0; i < listing->count; i++) {
        AUTO_FREE char *path = path_join(s->scope.dir, listing->items[i].name);
        if (json_object_get(recorded, path))
            free(listing->items[i].name);
        else
            listing->items[kept++] = listing->items[i];
    }
    listing->count = kept;
    return true;
}

/* Whether somebody has trained on from the run's checkpoints, or put some there for it. */
static bool continues_the_run(const surveyor *s, const existing_checkpoint *item,
                              const char *path) {
    AUTO_FREE char *series = checkpoint_name_series(path);
    bool has_usable = false;
    if (!s->attempt || item->shape.modified <= s->attempt->ended.value)
        return !s->attempt;
    for (size_t i = s->catalog->count; i > 0; i--) {
        const catalog_entry *entry = &s->catalog->entries[i - 1];
        if (survey_due(s, entry) || entry->kind == KIND_NONE)
            continue;
        if (str_equal(entry->series, series))
            return checkpoint_name_numbers(path).number.value > entry->numbers.number.value;
        has_usable |= catalog_is_usable(entry);
    }
    return !has_usable && item->is_earlier_save;
}

void survey_admit_existing(surveyor *s) {
    bool is_new_folder = !strvec_contains(&s->catalog->folders, s->scope.dir);
    /* What archiving has left is nothing to continue from. */
    bool is_left = !s->attempt && settings_is(s->asked->resolved, "checkpoint.existing", "archive");
    AUTO_EXISTING found = existing_among(&s->scope, &s->listing);
    for (size_t i = 0; i < found.count; i++) {
        const existing_checkpoint *item = &found.items[i];
        AUTO_FREE char *path = path_join(s->scope.dir, item->name);
        bool counts = !is_left && (is_new_folder || continues_the_run(s, item, path));
        catalog_order order = survey_next_order(s, 0);
        catalog_entry *entry = survey_add_entry(s, path, &item->shape);
        /* The others are recorded too, so that no attempt takes them for its own. */
        entry->kind = counts ? item->kind : KIND_NONE;
        entry->part = item->part;
        entry->epoch = item->epoch;
        entry->step = item->step;
        entry->order = order;
        survey_schedule(s, entry, false);
    }
}

/* A live trainer goes on saving after the record was read for this survey. What the record has by
 * now is left to the next one, which then knows its true order and place in the log. So is an empty
 * file, which exists a moment before its record does. */
void survey_add_unobserved_roots(surveyor *s) {
    bool may_lag = s->asked->moment == SURVEY_DURING && s->attempt && s->listing.count &&
                   (!s->asked->seen->loaded || !witness_has_gaps(s));
    AUTO_OBSERVATION fresh = {0};
    if (may_lag)
        catalog_observe(s->asked->run, s->attempt->number, &fresh);
    surveyor now = *s;
    survey_request asked = *s->asked;
    asked.seen = &fresh;
    now.asked = &asked;
    for (size_t i = 0; i < s->listing.count; i++) {
        AUTO_FREE char *path = path_join(s->scope.dir, s->listing.items[i].name);
        AUTO_TREE tree = {0};
        bool is_absent = false;
        if (fresh.loaded && survey_read(s, path, &tree, &is_absent) &&
            !witness_of(s, path, &tree).any &&
            (tree.shape.size == 0 || witness_of(&now, path, &tree).any))
            continue;
        json_object_set_new_nocheck(s->roots, path, json_true());
    }
}
