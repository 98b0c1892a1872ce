/* Where each entry of the catalogue is now, and what points at it. */
#include "base/str.h"
#include "catalog/witness.h"
#include "checkpoint/copy.h"
#include "checkpoint/move.h"
#include "checkpoint/pointer.h"
#include "os/file.h"
#include "os/path.h"

/* Whether it, or what is left of it, is to be found in that folder. */
static bool is_in(const surveyor *s, const catalog_entry *entry, const char *dir) {
    const catalog *c = s->catalog;
    AUTO_FREE char *path = path_join(dir, entry->name);
    catalog_entry there = *entry;
    there.dir = (char *)dir;
    there.path = path;
    there.vault = entry->vault ? s->scope.dir : NULL;
    AUTO_FREE char *copy = catalog_copy_path(c, &there);
    return entry->place == PLACE_GONE ? checkpoint_is_unchanged(copy, entry->shape.stamp)
                                      : catalog_is_at(c, &there, entry->place);
}

/* Its folder if the project had been moved or copied to where it is now; or NULL. */
static char *folder_after_move(const surveyor *s, const catalog_entry *entry) {
    if (strvec_contains(&s->catalog->folders, entry->dir))
        return str_dup(s->scope.dir);
    AUTO_SPEC spec = {0};
    if (!run_read_spec(s->asked->run->dir, entry->attempt, &spec, NULL))
        return NULL;
    AUTO_FREE char *project = path_canonical(spec.dir);
    const char *below = path_below(entry->dir, project);
    return !below ? NULL : *below ? path_join(s->scope.project, below) : str_dup(s->scope.project);
}

static void follow_move(surveyor *s, catalog_entry *entry) {
    AUTO_FREE char *dir = folder_after_move(s, entry);
    if (!dir || str_equal(dir, entry->dir) || !is_in(s, entry, dir))
        return;
    catalog_entry_set_dir(survey_touch(s, entry), dir);
    str_replace(&entry->vault, entry->vault ? s->scope.dir : NULL);
}

static void claim(json_t *by_path, const char *path, const catalog_entry *entry) {
    json_object_set_new_nocheck(by_path, path, json_integer(entry->serial));
}

static bool is_unfinished(const catalog_entry *entry) {
    return !entry->sha256.hex[0] && entry->health != HEALTH_GOOD &&
           entry->health != HEALTH_REJECTED;
}

/* It stays where it was recorded unless the disk says, without an error, that it is not there. */
static catalog_place find_place(surveyor *s, catalog_entry *entry) {
    const catalog *c = s->catalog;
    AUTO_TREE tree = {0};
    bool is_absent = false, is_there = survey_read(s, entry->path, &tree, &is_absent);
    bool is_free = !json_object_get(s->holders, entry->path);
    if (!is_there && !is_absent)
        return entry->place;
    if (is_there && is_free && tree.shape.stamp == entry->shape.stamp) {
        witness_extras(s, entry, &tree);
        return PLACE_ORIGINAL;
    }
    if (catalog_is_at(c, entry, PLACE_PACKED))
        return PLACE_PACKED;
    if (catalog_is_at(c, entry, PLACE_ASIDE))
        return PLACE_ASIDE;
    if (is_there && entry->place == PLACE_ORIGINAL) {
        claim(s->priors, entry->path, entry);
        json_object_set_new_nocheck(s->roots, entry->path, json_true());
    }
    return PLACE_GONE;
}

/* A read that failed may work now, and a second opinion is cheap before a resume. */
static bool needs_judging(const surveyor *s, const catalog_entry *entry) {
    return entry->kind != KIND_NONE &&
           (entry->health == HEALTH_WRITING ||
            (s->asked->moment == SURVEY_LATER && is_unfinished(entry) && entry->reason &&
             str_starts_with(entry->reason, "cannot read")));
}

static void look_at(surveyor *s, catalog_entry *entry) {
    AUTO_FREE char *copy = catalog_copy_path(s->catalog, entry);
    catalog_place place = find_place(s, entry);
    bool copied =
        s->trouble.text[0] ? entry->copied : checkpoint_is_unchanged(copy, entry->shape.stamp);
    /* Its copy may have been put back just now. */
    if (place == PLACE_GONE && entry->copied && !copied)
        place = find_place(s, entry);
    AUTO_FREE char *packed = catalog_path_at(s->catalog, entry, PLACE_PACKED);
    if (place == PLACE_PACKED && entry->place != place && !checkpoint_is_own_gzip(packed))
        survey_touch(s, entry)->proof = PROOF_NONE;
    if (place != entry->place || copied != entry->copied) {
        survey_touch(s, entry)->place = place;
        entry->copied = copied;
    }
    if (place == PLACE_ORIGINAL && needs_judging(s, entry))
        survey_schedule(s, entry, false);
}

void survey_locate(surveyor *s) {
    const catalog *c = s->catalog;
    for (size_t i = c->count; i > 0; i--) {
        catalog_entry *entry = &c->entries[i - 1];
        if (s->asked->moment == SURVEY_LATER && !str_equal(entry->dir, s->scope.dir))
            follow_move(s, entry);
        bool is_root = json_object_get(s->roots, entry->path) != NULL;
        bool looks =
            s->asked->thorough || is_root || entry->memo.disturbed || needs_judging(s, entry);
        if (looks)
            look_at(s, entry);
        if (looks && entry->place == PLACE_ORIGINAL)
            claim(s->holders, entry->path, entry);
    }
}

static void mark_pinned(surveyor *s, catalog_entry *entry, const checkpoint_pointers *pointers) {
    bool pinned = false, favoured = false;
    AUTO_FREE char *real = pointers->count ? scope_real(&s->scope, entry->path) : NULL;
    for (size_t i = 0; entry->place == PLACE_ORIGINAL && i < pointers->count; i++) {
        favoured |= checkpoint_pointer_favours(&pointers->items[i], real);
        pinned |= favoured || checkpoint_pointer_names(&pointers->items[i], real);
    }
    if (pinned != entry->pinned || favoured != entry->favoured) {
        survey_touch(s, entry)->pinned = pinned;
        entry->favoured = favoured;
    }
}

void survey_find_pins(surveyor *s) {
    const catalog *c = s->catalog;
    AUTO_JSON *by_folder = json_object();
    for (size_t i = 0; i < c->count; i++) {
        AUTO_FREE char *folder = path_parent(c->entries[i].path);
        if (!json_object_get(by_folder, folder))
            json_object_set_new_nocheck(by_folder, folder, json_array());
        json_array_append_new(json_object_get(by_folder, folder), json_integer((json_int_t)i));
    }
    const char *folder;
    json_t *indexes;
    json_object_foreach(by_folder, folder, indexes) {
        AUTO_POINTERS pointers = {0};
        checkpoint_pointers_find(folder, false, &pointers);
        if (!str_equal(folder, s->scope.dir) && path_below(folder, s->scope.dir))
            checkpoint_pointers_find(s->scope.dir, false, &pointers);
        for (size_t i = 0; i < json_array_size(indexes); i++)
            mark_pinned(s, &c->entries[json_integer_value(json_array_get(indexes, i))], &pointers);
    }
}
