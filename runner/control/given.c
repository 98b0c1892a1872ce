#include "control/given.h"

#include "base/str.h"
#include "catalog/copy.h"
#include "catalog/survey.h"
#include "checkpoint/move.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "run/events.h"

enum { MOST_NEIGHBOURS = 1000 };

static const catalog_entry *with_stamp(const catalog *c, int64_t stamp) {
    for (size_t i = 0; i < c->count; i++)
        if (c->entries[i].shape.stamp == stamp && c->entries[i].kind != KIND_NONE)
            return &c->entries[i];
    return NULL;
}

/* The disk knows whether the project has moved, and the record what has been archived since. */
static const catalog_entry *find_entry(const char *source, int64_t stamp, catalog *c) {
    AUTO_RUN from = {0};
    if (!source || !run_open(&from, source, NULL))
        return NULL;
    catalog_read_current(&from, c, NULL);
    if (!with_stamp(c, stamp)) {
        catalog_free(c);
        catalog_read(&from, c);
    }
    return with_stamp(c, stamp);
}

bool given_choose(const run *from, size_t which, given_checkpoint *given, errinfo *err) {
    AUTO_CATALOG c = {0};
    catalog_read(from, &c);
    const catalog_entry *best = catalog_best(&c), *latest = catalog_latest(&c);
    const catalog_entry *entry =
        which == GIVEN_BEST && (best || catalog_count_listed(&c) > 1) ? best : latest;
    if (!entry)
        return error_fail(err, "%s",
                          latest ? "no score tells which checkpoint is best; ${after.checkpoint} "
                                   "is the last"
                                 : "that run left no checkpoint");
    *given = (given_checkpoint){catalog_location(&c, entry), entry->shape.stamp};
    return true;
}

/* The copy's own path is in such a folder too. */
static bool is_exposed(const run_link *link, const given_checkpoint *given) {
    return given->path && link->source && !catalog_is_own_folder(given->path, link->source);
}

bool given_may_need_copy(const run_link *link) {
    return is_exposed(link, &link->given[GIVEN_BEST]) ||
           is_exposed(link, &link->given[GIVEN_LATEST]);
}

static void link_beside(const char *holder, const char *target) {
    AUTO_FREE char *link = path_join(holder, path_name(target));
    disk_symlink(target, link, NULL);
}

static void link_neighbours(const catalog *c, const catalog_entry *entry) {
    AUTO_FREE char *copy = catalog_copy_path(c, entry);
    AUTO_FREE char *holder = path_parent(copy);
    AUTO_FREE char *folder = path_parent(entry->path);
    AUTO_STRVEC names = {0};
    for (const catalog_entry *part = NULL; (part = catalog_next_part(c, entry, part));) {
        AUTO_FREE char *part_copy = catalog_copy_path(c, part);
        if (file_exists(part_copy))
            link_beside(holder, part_copy);
    }
    file_list(folder, &names, NULL);
    for (size_t i = 0; names.count <= MOST_NEIGHBOURS && i < names.count; i++) {
        AUTO_FREE char *path = path_join(folder, names.items[i]);
        if (*names.items[i] != '.' && !file_is_dir(path))
            link_beside(holder, path);
    }
}

void given_make_copies(const run *r, strvec *warnings) {
    const run_link *link = &r->state.after;
    for (const given_checkpoint *given = link->given; given < link->given + GIVEN_COUNT; given++) {
        AUTO_CATALOG c = {0};
        errinfo err;
        const catalog_entry *entry =
            is_exposed(link, given) ? find_entry(link->source, given->stamp, &c) : NULL;
        for (const catalog_entry *e = NULL; entry && (e = catalog_next_part(&c, entry, e));)
            if (!catalog_copy_for_later_run(&c, e, r->id, &err))
                strvec_addf(warnings, "%s of %s is not protected against being overwritten: %s",
                            e->name, link->source, err.text);
    }
}

/* In order of preference. The last are where checkpoint.existing = archive may have put it. */
static void list_places(const catalog *c, const catalog_entry *entry, bool has_company,
                        strvec *paths) {
    AUTO_FREE char *shelf = path_join(entry->dir, ".runner");
    AUTO_STRVEC names = {0};
    if (entry->numbered && !has_company)
        strvec_add(paths, entry->path);
    strvec_adopt(paths, catalog_copy_path(c, entry));
    strvec_add(paths, entry->path);
    strvec_adopt(paths, catalog_path_at(c, entry, PLACE_ASIDE));
    file_list(shelf, &names, NULL);
    for (size_t i = 0; i < names.count; i++)
        if (str_starts_with(names.items[i], "before-"))
            strvec_addf(paths, "%s/%s/%s", shelf, names.items[i], entry->name);
}

static bool find_again(const char *source, bool has_company, given_checkpoint *given) {
    AUTO_CATALOG c = {0};
    AUTO_STRVEC paths = {0};
    const catalog_entry *entry = find_entry(source, given->stamp, &c);
    AUTO_FREE char *copy = entry ? catalog_copy_path(&c, entry) : NULL;
    if (entry)
        list_places(&c, entry, has_company, &paths);
    strvec_add(&paths, given->path);
    for (size_t i = 0; i < paths.count; i++) {
        if (!checkpoint_is_unchanged(paths.items[i], given->stamp))
            continue;
        if (entry && str_equal(paths.items[i], copy))
            link_neighbours(&c, entry);
        str_replace(&given->path, paths.items[i]);
        return true;
    }
    return false;
}

bool given_relocate(const run *r, bool has_company, json_t **event, errinfo *err) {
    AUTO_JSON *before = events_after(&r->state.after);
    AUTO(run_link_free) run_link link = run_link_from_event(before);
    bool has_moved = false;
    for (size_t i = 0; i < GIVEN_COUNT; i++) {
        given_checkpoint *given = &link.given[i];
        bool stays = !given->path || (!is_exposed(&link, given) &&
                                      checkpoint_is_unchanged(given->path, given->stamp));
        if (!stays && !find_again(link.source, has_company, given))
            return error_fail(err, "%s no longer holds what %s saved", given->path, link.source);
        has_moved |= !stays && !str_equal(given->path, r->state.after.given[i].path);
    }
    *event = has_moved ? events_after(&link) : NULL;
    return true;
}
