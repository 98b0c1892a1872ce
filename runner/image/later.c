/* The names that a trainer has made or changed since its image. It will do so again, and must find
 * them as they were: a folder absent, a rotated log under its former name. Nothing is removed. */
#include "checkpoint/names.h"
#include "image/internal.h"
#include "os/disk.h"

#include <string.h>

enum { MOST_NOTES = 4 };

/* A file or folder that the records since the image tell of. */
typedef struct later_thing {
    char *first; /* the name that it was made under, or had in the image's time */
    observed_file now;
    bool is_made;
    bool is_own_folder; /* it was renamed, and the trainer had made it at some time */
} later_thing;

static bool is_after(const later *l, const observed_moment *at) {
    return at->attempt > l->attempt || (at->attempt == l->attempt && at->time > l->time);
}

static later_thing *thing_at(const later *l, const char *path) {
    const json_t *index = json_object_get(l->places, path);
    return index ? &l->things[json_integer_value(index)] : NULL;
}

static void place(later *l, later_thing *thing, const char *path, const observer_record *record) {
    str_replace(&thing->now.path, path);
    thing->now.inode = record->inode;
    thing->now.stamp = record->stamp;
    thing->now.touched = record->at;
    json_object_set_new_nocheck(l->places, path, json_integer(thing - l->things));
}

static later_thing *add_thing(later *l, const char *first, bool is_made) {
    later_thing *thing = ARRAY_ADD(l->things, l->count);
    *thing = (later_thing){str_dup(first), .is_made = is_made};
    return thing;
}

/* The first record of a name shows whether the image's time had it. */
static void learn_name(later *l, const char *path, bool is_free) {
    if (!json_object_get(l->was_free, path))
        json_object_set_nocheck(l->was_free, path, json_boolean(is_free));
}

static bool was_free(const later *l, const char *path) {
    return json_is_true(json_object_get(l->was_free, path));
}

static void take_creation(later *l, const char *path, const observer_record *record) {
    learn_name(l, path, true);
    place(l, add_thing(l, path, true), path, record);
}

/* A file may have been renamed over another, but a folder only over an empty one. */
static void take_rename(later *l, const observer_record *record) {
    later_thing *thing = thing_at(l, record->path);
    if (!thing || thing->now.inode != record->inode)
        thing = add_thing(l, record->path, false);
    learn_name(l, record->path, false);
    thing->is_own_folder = observe_made_folder(&l->seen, record->path);
    learn_name(l, record->second, thing->is_own_folder);
    json_object_del(l->places, record->path);
    place(l, thing, record->second, record);
}

/* A call may be done before the trainer comes to rest, and recorded after; its stamp tells. */
static void take_record(void *context, const observer_record *record) {
    later *l = context;
    if (!record->path || !is_after(l, &record->at) ||
        (record->kind != RECORD_MODIFIED && record->stamp &&
         (double)record->stamp / 1e9 <= l->rested))
        return;
    if (record->kind == RECORD_CREATED || record->kind == RECORD_FOLDER ||
        record->kind == RECORD_SYMLINK)
        take_creation(l, record->path, record);
    else if (record->kind == RECORD_LINKED)
        take_creation(l, record->second, record);
    else if (record->kind == RECORD_RENAMED)
        take_rename(l, record);
    else
        learn_name(l, record->path, false);
    if (record->kind == RECORD_REMOVED)
        json_object_del(l->places, record->path);
}

/* Images are runner's, and other programs may be using what it has put into a cache. */
static bool is_out_of_bounds(const char *path) {
    AUTO_FREE char *folder = path_parent(path);
    return checkpoint_name_is_image(path) || checkpoint_name_is_image(folder) ||
           strstr(path, "/.cache/") || strstr(path, "/.triton/") || strstr(path, "/.nv/") ||
           strstr(path, "/torchinductor_");
}

/* It is that very one, and nobody has changed it since the attempt that last touched it ended. */
static bool is_as_left(const later *l, const observed_file *file, struct stat *info) {
    return observed_file_stands(file) && lstat(file->path, info) == 0 &&
           (S_ISDIR(info->st_mode) ||
            !files_is_written_after(info, l->back->ends[file->touched.attempt]));
}

static bool is_current(const later *l, const later_thing *thing) {
    return thing_at(l, thing->now.path) == thing && !is_out_of_bounds(thing->now.path);
}

/* One whose making went unseen is no older than the image, as a rule. */
static bool has_moved(const later *l, const later_thing *thing) {
    struct stat info;
    return !thing->is_made && is_current(l, thing) && !str_equal(thing->first, thing->now.path) &&
           !was_free(l, thing->first) && is_as_left(l, &thing->now, &info) &&
           (thing->is_own_folder || file_modified(&info) <= l->time ||
            files_has(l->manifest, thing->first));
}

void later_read(later *l, const json_t *manifest, const image_return *back) {
    *l = (later){manifest,
                 back,
                 jsonx_get_int(manifest, "attempt").value,
                 jsonx_get_real(manifest, "time").value,
                 jsonx_get_real(manifest, "rested").value,
                 .seen = {.on_record = take_record, .context = l},
                 .places = json_object(),
                 .was_free = json_object(),
                 .moved = json_object()};
    if (l->time > 0 && manifest_is_of(manifest, back->run_dir))
        records_read(back->run_dir, back->last, &l->seen);
    for (const later_thing *thing = l->things; thing < l->things + l->count; thing++)
        if (has_moved(l, thing))
            json_object_set_new_nocheck(l->moved, thing->first,
                                        json_string_nocheck(thing->now.path));
}

void later_free(later *l) {
    for (size_t i = 0; i < l->count; i++) {
        free(l->things[i].first);
        free(l->things[i].now.path);
    }
    free(l->things);
    json_decref(l->places);
    json_decref(l->was_free);
    json_decref(l->moved);
    observe_free(&l->seen);
}

/* With all that is in it. The observer does not tell of the two folders that are named here. */
static bool is_all_new(const later *l, const char *path) {
    const later_thing *thing = thing_at(l, path);
    const observed_file *file = observe_find(&l->seen, path);
    AUTO_STRVEC names = {0};
    struct stat info;
    if (str_equal(path_name(path), ".runner") || str_equal(path_name(path), "__pycache__"))
        return true;
    if (lstat(path, &info) != 0)
        return false;
    if (!S_ISDIR(info.st_mode))
        return (thing && thing->is_made && is_as_left(l, &thing->now, &info)) ||
               (file && file->origin == OBSERVED_CREATED && is_after(l, &file->began) &&
                is_as_left(l, file, &info));
    bool is_new = observe_made_folder(&l->seen, path) && file_list(path, &names, NULL);
    for (size_t i = 0; is_new && i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        is_new = is_all_new(l, inner);
    }
    return is_new;
}

/* What has replaced an earlier file for good stays, since the trainer may read it. A later part of
 * a log goes, or its lines would come twice. */
static bool is_in_the_way(const later *l, const later_thing *thing) {
    const char *path = thing->now.path;
    const observed_file *file = observe_find(&l->seen, path);
    if (!thing->is_made || !is_current(l, thing) || !observed_file_stands(&thing->now))
        return false;
    if (json_object_get(l->moved, path))
        return true;
    if (files_has(l->manifest, path))
        return false;
    bool is_log = checkpoint_name_is_log(thing->first) || (file && files_is_log(file));
    if (was_free(l, path) || str_equal(path, thing->first))
        return was_free(l, path) || is_log;
    bool is_rotated = thing_at(l, thing->first) && !checkpoint_name_is_temporary(thing->first);
    return is_rotated && (is_log || !was_free(l, thing->first));
}

static bool move_into(const char *path, const char *folder, char **to, errinfo *err) {
    free(*to);
    *to = files_free_name(folder, path);
    return disk_make_dirs(folder, DISK_PRIVATE_DIR, err) && disk_rename_cached(path, *to, err);
}

/* On another disk it stays near, as a copy might take long or not fit. */
static bool move_aside(later *l, const char *path, strvec *notes, errinfo *err) {
    AUTO_FREE char *undone = files_undone_dir(l->back);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *near = str_format("%s/.runner/%s/undone", parent, path_name(l->back->run_dir));
    AUTO_FREE char *to = NULL;
    if (!move_into(path, undone, &to, err) &&
        (err->system != EXDEV || !move_into(path, near, &to, err)))
        return false;
    if (++l->set_aside <= MOST_NOTES)
        strvec_addf(notes, "%s was made after the image, and is now %s", path, to);
    return true;
}

/* A folder's record comes before those of its files, so it goes whole if it can. */
static bool clear_made(later *l, strvec *notes, errinfo *err) {
    for (const later_thing *thing = l->things; thing < l->things + l->count; thing++) {
        if (is_in_the_way(l, thing) && is_all_new(l, thing->now.path) &&
            !move_aside(l, thing->now.path, notes, err))
            return false;
    }
    return true;
}

/* Each may free the name that another had. */
static bool rename_back(const later *l, strvec *notes, errinfo *err) {
    const char *first;
    json_t *place_now;
    for (size_t done = 0, before = 1; done != before;) {
        before = done;
        json_object_foreach(l->moved, first, place_now) {
            const char *now = json_string_value(place_now);
            AUTO_FREE char *folder = path_parent(first);
            if (!now || !file_is_absent(first) || !file_is_dir(folder))
                continue;
            if (!disk_rename(now, first, err))
                return false;
            records_note_renamed(l->back, now, first);
            if (++done <= MOST_NOTES)
                strvec_addf(notes, "%s is %s again, as the image had it", now, first);
            json_object_set_nocheck(l->moved, first, json_null());
        }
    }
    return true;
}

static void tell_of_folders_that_stay(const later *l, strvec *notes) {
    size_t told = 0;
    for (const later_thing *thing = l->things; thing < l->things + l->count; thing++)
        if (is_in_the_way(l, thing) && file_is_dir(thing->now.path) && ++told <= MOST_NOTES)
            strvec_addf(notes,
                        "%s was made after the image, but stays for what others may have put there",
                        thing->now.path);
}

bool later_undo(later *l, strvec *notes, errinfo *err) {
    if (!clear_made(l, notes, err) || !rename_back(l, notes, err))
        return false;
    bool has_emptied = json_object_size(l->moved) > 0;
    json_object_clear(l->moved);
    if (has_emptied && !clear_made(l, notes, err))
        return false;
    if (l->set_aside > MOST_NOTES)
        strvec_addf(notes, "%zu more that were made after the image are set aside likewise",
                    l->set_aside - MOST_NOTES);
    tell_of_folders_that_stay(l, notes);
    return true;
}
