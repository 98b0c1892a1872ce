#include "base/str.h"
#include "catalog/catalog.h"
#include "checkpoint/copy.h"
#include "checkpoint/move.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"

/* Removes a folder and its parents below `top`, as far as they are empty. */
static void remove_empty_folders(const char *path, const char *top) {
    if (!path_below(path, top) || !*path_below(path, top) ||
        (file_exists(path) && (!file_is_dir(path) || !disk_remove(path, NULL))))
        return;
    AUTO_FREE char *parent = path_parent(path);
    remove_empty_folders(parent, top);
}

bool catalog_is_at(const catalog *c, const catalog_entry *entry, catalog_place place) {
    AUTO_FREE char *path = catalog_path_at(c, entry, place);
    struct stat info;
    if (place != PLACE_PACKED)
        return checkpoint_is_unchanged(path, entry->shape.stamp);
    /* Compressing keeps the time. */
    return lstat(path, &info) == 0 && file_modified(&info) == entry->shape.modified;
}

bool catalog_remove_copy(const catalog *c, const catalog_entry *entry, errinfo *err) {
    AUTO_FREE char *copy = catalog_copy_path(c, entry);
    AUTO_FREE char *holder = path_parent(copy);
    if (file_exists(holder) && !disk_remove_tree(holder, err))
        return false;
    remove_empty_folders(holder, entry->dir);
    return true;
}

bool catalog_remove_file(const catalog *c, const catalog_entry *entry, errinfo *err) {
    if (entry->attempt == 0 || entry->place == PLACE_GONE || !catalog_is_at(c, entry, entry->place))
        return true;
    AUTO_FREE char *path = catalog_path_at(c, entry, entry->place);
    AUTO_FREE char *parent = path_parent(path);
    if (!entry->shape.is_folder)
        return checkpoint_remove(path, err);
    /* Out of sight first, so that no half of a folder is ever taken for a checkpoint. */
    AUTO_FREE char *hidden = str_format("%s/.%.200s.removed.tmp", parent, c->run_id);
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
    for (size_t i = 0; i < c->folders.count; i++)
        remove_unfinished_copies(c->folders.items[i], c->run_id);
    for (size_t i = 0; i < c->count; i++) {
        AUTO_FREE char *packed = catalog_path_at(c, &c->entries[i], PLACE_PACKED);
        AUTO_FREE char *draft = checkpoint_draft_path(packed);
        if (c->entries[i].attempt > 0 && file_exists(draft))
            disk_remove(draft, NULL);
    }
}

bool catalog_remove_own(const run *r, errinfo *err) {
    AUTO_CATALOG c;
    catalog_read(r, &c);
    catalog_remove_drafts(&c);
    for (size_t i = 0; i < c.count; i++) {
        const catalog_entry *entry = &c.entries[i];
        AUTO_FREE char *path = catalog_path_at(&c, entry, entry->place);
        if (!catalog_remove_file(&c, entry, err) || !catalog_remove_copy(&c, entry, err))
            return false;
        if (entry->attempt > 0)
            remove_empty_folders(path, entry->dir);
    }
    /* A folder named after the run is its own; any other is the user's. */
    for (size_t i = 0; i < c.folders.count; i++)
        if (str_equal(path_name(c.folders.items[i]), r->id))
            disk_remove(c.folders.items[i], NULL);
    return true;
}
