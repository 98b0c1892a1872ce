#include "catalog/remove.h"

#include "base/str.h"
#include "catalog/survey.h"
#include "checkpoint/copy.h"
#include "checkpoint/move.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"

/* Removes a folder and its parents below `top`, as far as they are empty. */
static void remove_empty_folders(const char *path, const char *top) {
    struct stat info;
    if (!path_below(path, top) || !*path_below(path, top) ||
        (file_lstat(path, &info) && (!S_ISDIR(info.st_mode) || !disk_remove(path, NULL))))
        return;
    AUTO_FREE char *parent = path_parent(path);
    remove_empty_folders(parent, top);
}

bool catalog_remove_copy(const catalog *c, const catalog_entry *entry, errinfo *err) {
    AUTO_FREE char *copy = catalog_copy_path(c, entry);
    AUTO_FREE char *holder = path_parent(copy);
    AUTO_FREE char *draft = checkpoint_draft_path(copy);
    AUTO_STRVEC names = {0};
    if (file_exists(holder) && !(checkpoint_remove(copy, err) && disk_remove_tree(draft, err) &&
                                 file_list(holder, &names, err)))
        return false;
    /* A run that was given the copy has links beside it, and may have put its results there. */
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(holder, names.items[i]);
        AUTO_FREE char *target = file_read_link(path);
        if (target ||
            (entry->shape.members > 1 && !entry->shape.is_folder && str_starts_with(path, copy)))
            disk_remove(path, NULL);
    }
    remove_empty_folders(holder, entry->vault ? entry->vault : entry->dir);
    return true;
}

static bool is_there(const catalog *c, const catalog_entry *entry) {
    AUTO_FREE char *path = catalog_path_at(c, entry, entry->place);
    AUTO_TREE tree = {0};
    return entry->place != PLACE_GONE && catalog_is_at(c, entry, entry->place) &&
           checkpoint_tree_read(path, &tree, NULL) &&
           (!tree.shape.extras || tree.shape.extras == entry->own_extras);
}

bool catalog_is_removable(const catalog *c, const catalog_entry *entry) {
    return catalog_may_change(entry) && is_there(c, entry);
}

static char *hidden_path(const catalog *c, const char *dir) {
    return str_format("%s/.%.200s.removed.tmp", dir, c->run_id);
}

bool catalog_remove_file(const catalog *c, const catalog_entry *entry, errinfo *err) {
    if (!catalog_is_removable(c, entry))
        return true;
    AUTO_FREE char *path = catalog_path_at(c, entry, entry->place);
    AUTO_FREE char *parent = path_parent(path);
    if (!entry->shape.is_folder)
        return checkpoint_remove(path, err);
    /* Out of sight first, so that no half of a folder is ever taken for a checkpoint. */
    AUTO_FREE char *hidden = hidden_path(c, parent);
    return disk_remove_tree(hidden, err) && disk_rename(path, hidden, err) &&
           disk_remove_tree(hidden, err);
}

static void remove_unfinished_copies(const char *dir, const char *run_id) {
    AUTO_FREE char *private_dir = catalog_private_dir(dir, run_id);
    AUTO_FREE char *copies = path_join(private_dir, "copies");
    AUTO_STRVEC serials = {0};
    file_list(copies, &serials, NULL);
    for (size_t i = 0; i < serials.count; i++) {
        AUTO_FREE char *holder = path_join(copies, serials.items[i]);
        AUTO_STRVEC names = {0};
        if (file_list(holder, &names, NULL) &&
            (names.count == 0 ||
             (names.count == 1 && checkpoint_name_is_temporary(names.items[0]))))
            disk_remove_tree(holder, NULL);
    }
}

void catalog_remove_drafts(const catalog *c) {
    AUTO_JSON *dirs = json_object();
    for (size_t i = 0; i < c->folders.count; i++)
        json_object_set_new_nocheck(dirs, c->folders.items[i], json_true());
    for (size_t i = 0; i < c->count; i++) {
        AUTO_FREE char *packed = catalog_path_at(c, &c->entries[i], PLACE_PACKED);
        AUTO_FREE char *draft = checkpoint_draft_path(packed);
        json_object_set_new_nocheck(dirs, c->entries[i].dir, json_true());
        if (catalog_may_change(&c->entries[i]) && file_exists(draft))
            disk_remove(draft, NULL);
    }
    for (void *at = json_object_iter(dirs); at; at = json_object_iter_next(dirs, at)) {
        AUTO_FREE char *half_removed = hidden_path(c, json_object_iter_key(at));
        if (file_exists(half_removed))
            disk_remove_tree(half_removed, NULL);
        remove_unfinished_copies(json_object_iter_key(at), c->run_id);
    }
}

void removal_add(removal *list, const char *path, int64_t bytes) {
    *ARRAY_ADD(list->files, list->count) = (removed_file){str_dup(path), bytes};
}

void removal_free(removal *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->files[i].path);
    free(list->files);
    strvec_free(&list->spared);
    *list = (removal){0};
}

static const char *why_it_stays(const catalog *c, const catalog_entry *entry) {
    if (!is_there(c, entry))
        return "it has changed since the run wrote it";
    if (entry->attempt == 0)
        return "the run did not write it";
    return entry->kind == KIND_GUESSED ? "it may be no checkpoint"
                                       : "nothing proves that the run wrote all of it";
}

/* The copy of another's checkpoint that the trainer wrote over is all that is left of it. */
static bool is_last_of_another(const catalog_entry *entry) {
    return entry->attempt == 0 && entry->place == PLACE_GONE && entry->kind != KIND_NONE;
}

/* A run that was given it may have saved over it. */
static bool has_changed_copy(const catalog *c, const catalog_entry *entry) {
    AUTO_FREE char *copy = catalog_copy_path(c, entry);
    return checkpoint_exists(copy) && !checkpoint_is_unchanged(copy, entry->shape.stamp);
}

static void list_entry(const catalog *c, const catalog_entry *entry, removal *list) {
    AUTO_FREE char *path = catalog_location(c, entry);
    AUTO_FREE char *copy = catalog_copy_path(c, entry);
    AUTO_FREE char *shown = path_for_display(path);
    if (is_last_of_another(entry)) {
        strvec_addf(&list->spared, "%s stays: the run did not write it", shown);
        return;
    }
    if (has_changed_copy(c, entry))
        strvec_addf(&list->spared, "%s stays: it has changed since it was copied", copy);
    else if (checkpoint_exists(copy))
        removal_add(list, copy, entry->shape.size);
    if (catalog_is_removable(c, entry))
        removal_add(list, path, entry->place == PLACE_PACKED ? file_size(path) : entry->shape.size);
    else if (entry->kind != KIND_NONE && entry->place != PLACE_GONE && checkpoint_exists(path))
        strvec_addf(&list->spared, "%s stays: %s", shown, why_it_stays(c, entry));
}

/* A folder named after the run is its own; any other is the user's. */
static void remove_own_folder(const char *dir, const char *run_id, removal *list) {
    AUTO_FREE char *shown = path_for_display(dir);
    AUTO_FREE char *target = file_read_link(dir);
    if (!target && str_equal(path_name(dir), run_id) && !disk_remove(dir, NULL))
        strvec_addf(&list->spared, "%s stays, as it holds other files", shown);
}

bool catalog_remove_own(run *r, bool dry_run, removal *list, errinfo *err) {
    const run_attempt *last = run_state_last_attempt(&r->state);
    AUTO_CATALOG c;
    if (last && !last->decided)
        catalog_read_current(r, &c, NULL);
    else
        catalog_read(r, &c);
    for (size_t i = 0; i < c.count; i++)
        list_entry(&c, &c.entries[i], list);
    if (dry_run)
        return true;
    catalog_remove_drafts(&c);
    for (size_t i = 0; i < c.count; i++) {
        const catalog_entry *entry = &c.entries[i];
        AUTO_FREE char *path = catalog_path_at(&c, entry, entry->place);
        if (is_last_of_another(entry))
            continue;
        if (!catalog_remove_file(&c, entry, err) ||
            (!has_changed_copy(&c, entry) && !catalog_remove_copy(&c, entry, err)))
            return false;
        if (catalog_may_change(entry))
            remove_empty_folders(path, entry->dir);
    }
    for (size_t i = 0; i < c.folders.count; i++)
        remove_own_folder(c.folders.items[i], r->id, list);
    return true;
}
