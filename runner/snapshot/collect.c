/* Frees the snapshots that no run holds. snapshot/store.h says why the order of its steps is safe.
 */
#include "base/str.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "os/random.h"
#include "snapshot/packs.h"
#include "snapshot/store.h"
#include "store/store.h"

#include <inttypes.h>

/* What has been left unfinished for this long has nobody working on it. */
enum { ABANDONED_SECONDS = 24 * 3600 };

static bool is_abandoned(const char *path) {
    struct stat info;
    return lstat(path, &info) == 0 && clock_now() - file_modified(&info) > ABANDONED_SECONDS;
}

/* A folder that is gone is an empty one. */
static bool list(const char *dir, strvec *names, errinfo *err) {
    errinfo trouble;
    return file_list(dir, names, &trouble) || trouble.system == ENOENT ||
           trouble.system == ENOTDIR || error_fail(err, "%s", trouble.text);
}

/* One whose manifest is not there yet has not looked at the packs either. */
static bool need_snapshot(const char *sum, json_t *needed, errinfo *err) {
    AUTO_FREE char *name = str_format("%s.manifest", sum);
    AUTO_CODE_SNAPSHOT s = {0};
    errinfo trouble;
    if (json_is_true(json_object_get(needed, name)))
        return true;
    bool is_there = snapshot_load(sum, &s, &trouble);
    if (!is_there && trouble.system != ENOENT)
        return error_fail(err, "%s", trouble.text);
    jsonx_set(needed, name, json_boolean(is_there));
    AUTO_PACKS packs = packs_of(&s);
    for (size_t i = 0; i < packs.count; i++)
        jsonx_set(needed, packs.items[i].name, json_true());
    return true;
}

static bool read_holds(const char *dir, json_t *needed, errinfo *err) {
    AUTO_STRVEC names = {0};
    if (!list(dir, &names, err))
        return false;
    if (!strvec_contains(&names, "run.json") && is_abandoned(dir))
        return true;
    for (size_t i = 0; i < names.count; i++) {
        const char *sum = str_after(names.items[i], HOLD_PREFIX);
        if (snapshot_is_digest(sum) && !need_snapshot(sum, needed, err))
            return false;
    }
    return true;
}

/* Adds the names of the stored files that are held. */
static bool find_needed(json_t *needed, errinfo *err) {
    AUTO_FREE char *runs = store_run_dir("");
    AUTO_FREE char *incoming = packs_path("incoming", "");
    AUTO_STRVEC ids = {0};
    if (!read_holds(incoming, needed, err) || !list(runs, &ids, err))
        return false;
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_FREE char *dir = path_join(runs, ids.items[i]);
        if (ids.items[i][0] != '.' && !read_holds(dir, needed, err))
            return false;
    }
    return true;
}

static void remove_abandoned(const char *folder, const char *prefix) {
    AUTO_FREE char *dir = packs_path(folder, "");
    AUTO_STRVEC names = {0};
    file_list(dir, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(dir, names.items[i]);
        if (str_starts_with(names.items[i], prefix) && is_abandoned(path))
            disk_remove(path, NULL);
    }
}

/* Another collector may have been quicker. */
static bool move(const char *from, const char *to, errinfo *err) {
    errinfo trouble;
    return disk_rename_cached(from, to, &trouble) || trouble.system == ENOENT ||
           error_fail(err, "%s", trouble.text);
}

/* The trash's names are unique, so that no file is ever deleted on a look from before it came. */
static bool move_to_trash(const json_t *needed, errinfo *err) {
    AUTO_FREE char *stored = packs_path("stored", "");
    AUTO_FREE char *name = str_format("%016" PRIx64, random_bits());
    AUTO_FREE char *bin = packs_path("trash", name);
    AUTO_STRVEC names = {0};
    if (!list(stored, &names, err))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        if (names.items[i][0] == '.' || json_object_get(needed, names.items[i]))
            continue;
        AUTO_FREE char *from = path_join(stored, names.items[i]);
        AUTO_FREE char *to = path_join(bin, names.items[i]);
        if (!disk_make_dirs(bin, DISK_PRIVATE_DIR, err) || !move(from, to, err))
            return false;
    }
    return true;
}

static void list_trash(strvec *bins, strvec *files) {
    AUTO_FREE char *trash = packs_path("trash", "");
    AUTO_STRVEC bin_names = {0};
    file_list(trash, &bin_names, NULL);
    for (size_t b = 0; b < bin_names.count; b++) {
        AUTO_STRVEC names = {0};
        strvec_adopt(bins, path_join(trash, bin_names.items[b]));
        file_list(bins->items[b], &names, NULL);
        for (size_t i = 0; i < names.count; i++)
            strvec_adopt(files, path_join(bins->items[b], names.items[i]));
    }
}

bool snapshot_collect(errinfo *err) {
    AUTO_JSON *needed = json_object();
    AUTO_STRVEC bins = {0};
    AUTO_STRVEC files = {0};
    remove_abandoned("incoming", "");
    remove_abandoned("stored", ".");
    if (!find_needed(needed, err) || !move_to_trash(needed, err))
        return false;
    list_trash(&bins, &files);
    if (files.count && !find_needed(needed, err))
        return false;
    for (size_t i = 0; i < files.count; i++) {
        const char *name = path_name(files.items[i]);
        AUTO_FREE char *place = packs_path("stored", name);
        if (!(json_object_get(needed, name) ? move(files.items[i], place, err)
                                            : disk_remove(files.items[i], err)))
            return false;
    }
    for (size_t i = 0; i < bins.count; i++)
        disk_remove(bins.items[i], NULL);
    AUTO_FREE char *hashes = packs_path("hashes", "");
    return json_object_size(needed) || disk_remove_tree(hashes, err);
}
