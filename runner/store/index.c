#include "store/index.h"

#include "base/str.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "store/store.h"

#include <string.h>

static char *list_dir(index_list list) {
    static const char *const names[] = {"active", "started", "ended"};
    AUTO_FREE char *home = store_home();
    return str_format("%s/index/%s", home, names[list]);
}

/* An active entry is named ID; a recent one MICROSECONDS-ID. */
static const char *id_of_entry(index_list list, const char *entry) {
    const char *dash = strchr(entry, '-');
    return list == INDEX_ACTIVE || !dash ? entry : dash + 1;
}

static bool read_entries(const char *dir, strvec *entries) {
    if (!file_list(dir, entries, NULL))
        return errno == ENOENT;
    strvec_sort_natural(entries);
    return true;
}

bool index_exists(void) {
    AUTO_FREE char *dir = list_dir(INDEX_ACTIVE);
    return file_is_dir(dir);
}

bool index_read(index_list list, strvec *ids) {
    AUTO_FREE char *dir = list_dir(list);
    AUTO_STRVEC entries = {0};
    if (!read_entries(dir, &entries))
        return false;
    size_t before = ids->count;
    for (size_t i = entries.count; i-- > 0;) {
        const char *id = id_of_entry(list, entries.items[i]);
        /* The active list can be long, and has each id only once. */
        const strvec rivals = {.items = ids->items,
                               .count = list == INDEX_ACTIVE ? before : ids->count};
        if (!strvec_contains(&rivals, id))
            strvec_add(ids, id);
    }
    return true;
}

/* Removes the entries of that id, and all but the newest `kept`. */
static void prune(index_list list, const char *id, size_t kept) {
    AUTO_FREE char *dir = list_dir(list);
    AUTO_STRVEC entries = {0};
    read_entries(dir, &entries);
    for (size_t i = entries.count, seen = 0; i-- > 0;) {
        AUTO_FREE char *path = path_join(dir, entries.items[i]);
        if (str_equal(id_of_entry(list, entries.items[i]), id) || ++seen > kept)
            disk_remove(path, NULL);
    }
}

bool index_add(index_list list, const char *id, errinfo *err) {
    AUTO_FREE char *dir = list_dir(list);
    AUTO_FREE char *path = list == INDEX_ACTIVE
                               ? path_join(dir, id)
                               : str_format("%s/%.0f-%s", dir, clock_now() * 1e6, id);
    if (list != INDEX_ACTIVE)
        prune(list, id, INDEX_RECENT_KEPT - 1);
    return disk_make_dirs(dir, DISK_PRIVATE_DIR, err) && disk_touch(path, err);
}

void index_remove(index_list list, const char *id) {
    if (list != INDEX_ACTIVE) {
        prune(list, id, SIZE_MAX);
        return;
    }
    AUTO_FREE char *dir = list_dir(list);
    AUTO_FREE char *path = path_join(dir, id);
    disk_remove(path, NULL);
}

void index_forget(const char *id) {
    index_remove(INDEX_ACTIVE, id);
    index_remove(INDEX_STARTED, id);
    index_remove(INDEX_ENDED, id);
}
