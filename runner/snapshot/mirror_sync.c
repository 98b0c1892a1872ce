#include "snapshot/mirror_sync.h"

#include "base/str.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "snapshot/kinds.h"

/* What is beyond these, such as an unpacked dataset, waits for the end of the attempt. */
enum { MOST_NAMES = 5000, LARGEST_FOLDER_BYTES = 256 << 10, MOST_IN_LEDGER = 200000 };
static const double DROP_DELAY = 1;

static void add_folder(mirror_sync *sync, const char *path) {
    *ARRAY_ADD(sync->folders, sync->folder_count) = (synced_folder){str_dup(path), {-1, -1}};
}

mirror_sync *mirror_sync_new(const mirror *m) {
    mirror_sync *sync = mem_alloc(1, sizeof *sync);
    *sync = (mirror_sync){.m = m, .ledger = json_object()};
    AUTO_FREE char *parent = path_parent(m->root);
    add_folder(sync, parent);
    return sync;
}

void mirror_sync_free(mirror_sync **sync) {
    if (!*sync)
        return;
    for (size_t i = 0; i < (*sync)->folder_count; i++)
        free((*sync)->folders[i].path);
    free((*sync)->folders);
    json_decref((*sync)->ledger);
    strvec_free(&(*sync)->dropped);
    mem_release(sync);
}

static void record(mirror_sync *sync, const char *path, ino_t inode) {
    json_object_set_new_nocheck(sync->ledger, path, json_integer((json_int_t)inode));
}

static bool was_published(const mirror_sync *sync, const char *path, const struct stat *info) {
    return (ino_t)json_integer_value(json_object_get(sync->ledger, path)) == info->st_ino;
}

static int64_t nanoseconds(struct timespec time) {
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* One that is as it was before the mirror was made had a link there, which the trainer replaced.
 * Source may have had none. */
bool sync_may_replace(const mirror_sync *sync, const char *path, const struct stat *there) {
    return !S_ISDIR(there->st_mode) &&
           (was_published(sync, path, there) ||
            (nanoseconds(there->st_ctim) < sync->m->began && kind_of_file(path) != KIND_SOURCE));
}

static bool is_absent(const char *path) {
    struct stat info;
    return lstat(path, &info) != 0 && errno == ENOENT;
}

bool sync_was_withdrawn(const mirror_sync *sync, const char *path, const struct stat *own) {
    AUTO_FREE char *folder = path_parent(path);
    return was_published(sync, path, own) && is_absent(path) && file_is_dir(sync->m->work) &&
           (file_is_dir(folder) || is_absent(folder));
}

/* As in `mv last.pt previous.pt`. A copy of a link leaves the first in its place. */
static bool follow_moved_link(mirror_sync *sync, const char *path) {
    AUTO_FREE char *place = mirror_place(sync->m, path);
    AUTO_FREE char *origin = mirror_link_origin(place);
    if (!origin || str_equal(origin, path))
        return false;
    AUTO_FREE char *first_place = mirror_place(sync->m, origin);
    AUTO_FREE char *still = mirror_link_origin(first_place);
    AUTO_FREE char *folder = path_parent(path);
    struct stat there;
    if (str_equal(still, origin) || !file_exists(origin) ||
        (lstat(path, &there) == 0 && !sync_may_replace(sync, path, &there)) ||
        !disk_make_dirs(folder, DISK_SHARED_DIR, NULL) || !disk_rename(origin, path, NULL))
        return false;
    return disk_remove(place, NULL) && mirror_link_back(sync->m, path, NULL);
}

/* In a chain of renames the last comes first, or it would be overwritten. */
void sync_follow_moved_links(mirror_sync *sync, const char *dir, const strvec *names) {
    AUTO_STRVEC moved = {0};
    AUTO_STRVEC origins = {0};
    for (size_t i = 0; i < names->count; i++) {
        AUTO_FREE char *path = path_join(dir, names->items[i]);
        AUTO_FREE char *place = mirror_place(sync->m, path);
        AUTO_FREE char *origin = mirror_link_origin(place);
        if (origin && !str_equal(origin, path)) {
            strvec_add(&moved, path);
            strvec_add(&origins, origin);
        }
    }
    for (bool goes_on = true; goes_on;) {
        goes_on = false;
        for (size_t i = 0; i < moved.count; i++) {
            if (*origins.items[i] && !strvec_contains(&origins, moved.items[i]) &&
                follow_moved_link(sync, moved.items[i])) {
                *origins.items[i] = '\0';
                goes_on = true;
            }
        }
    }
}

static void publish(mirror_sync *sync, const char *path, const char *place,
                    const struct stat *own) {
    const snapshot_entry *entry = mirror_entry(sync->m, path);
    if (entry && !strvec_contains(&sync->m->outputs, entry->path))
        return;
    struct stat there;
    bool is_taken = lstat(path, &there) == 0;
    bool is_there = is_taken && there.st_dev == own->st_dev && there.st_ino == own->st_ino;
    if (!is_taken && sync_was_withdrawn(sync, path, own)) {
        disk_remove(place, NULL);
        record(sync, path, 0);
        return;
    }
    AUTO_FREE char *folder = path_parent(path);
    if (is_there ||
        ((!is_taken || sync_may_replace(sync, path, &there)) &&
         disk_make_dirs(folder, DISK_SHARED_DIR, NULL) && disk_share(place, path, is_taken, NULL)))
        record(sync, path, own->st_ino);
}

static void sync_own_name(mirror_sync *sync, const char *path) {
    AUTO_FREE char *place = mirror_place(sync->m, path);
    AUTO_FREE char *origin = mirror_link_origin(place);
    const json_t *known = json_object_get(sync->ledger, path);
    struct stat own;
    if (lstat(place, &own) != 0)
        return;
    if (S_ISDIR(own.st_mode) && !json_is_true(known)) {
        json_object_set_new_nocheck(sync->ledger, path, json_true());
        add_folder(sync, path);
        if (!mirror_has_folder(sync->m, path))
            disk_make_dirs(path, DISK_SHARED_DIR, NULL);
    } else if (origin && is_absent(origin)) {
        disk_remove(place, NULL);
        json_object_del(sync->ledger, path);
    } else if (origin) {
        record(sync, path, 0);
    } else if (!S_ISDIR(own.st_mode)) {
        publish(sync, path, place, &own);
    }
}

/* What the trainer has removed is not brought back. */
static void sync_project_name(mirror_sync *sync, const char *path) {
    AUTO_FREE char *place = mirror_place(sync->m, path);
    const json_t *known = json_object_get(sync->ledger, path);
    struct stat there;
    if (!is_absent(place) || lstat(path, &there) != 0)
        return;
    if (was_published(sync, path, &there) || json_is_true(known)) {
        sync->dropped_at = sync->dropped.count ? sync->dropped_at : clock_steady();
        if (!strvec_contains(&sync->dropped, path))
            strvec_add(&sync->dropped, path);
    } else if (!known && nanoseconds(there.st_ctim) >= sync->m->began &&
               mirror_link_back(sync->m, path, NULL)) {
        record(sync, path, 0);
    }
}

static int64_t time_of_folder(const char *path, bool *is_crowded) {
    struct stat info;
    if (stat(path, &info) != 0)
        return 0;
    *is_crowded |= info.st_size > LARGEST_FOLDER_BYTES;
    return nanoseconds(info.st_mtim);
}

static void sync_folder(mirror_sync *sync, size_t index) {
    synced_folder *folder = &sync->folders[index];
    const char *dir = folder->path;
    AUTO_FREE char *place = mirror_place(sync->m, dir);
    bool is_crowded = json_object_size(sync->ledger) > MOST_IN_LEDGER;
    int64_t times[] = {time_of_folder(dir, &is_crowded), time_of_folder(place, &is_crowded)};
    if (times[0] == folder->times[0] && times[1] == folder->times[1])
        return;
    /* A time that recent may not change with the next entry. */
    for (size_t i = 0; i < COUNT_OF(times); i++)
        folder->times[i] = clock_now() - (double)times[i] / 1e9 > 2 ? times[i] : -1;
    AUTO_STRVEC own = {0};
    AUTO_STRVEC theirs = {0};
    struct stat info;
    if (!is_crowded && lstat(place, &info) == 0 && S_ISDIR(info.st_mode))
        file_list(place, &own, NULL);
    if (!is_crowded)
        file_list(dir, &theirs, NULL);
    if (is_crowded || own.count > MOST_NAMES || theirs.count > MOST_NAMES) {
        if (str_equal(dir, sync->folders[0].path))
            sync_own_name(sync, sync->m->root);
        return;
    }
    sync_follow_moved_links(sync, dir, &own);
    for (size_t i = 0; i < own.count + theirs.count; i++) {
        const char *name = i < own.count ? own.items[i] : theirs.items[i - own.count];
        AUTO_FREE char *path = path_join(dir, name);
        if (!mirror_skips(name))
            (i < own.count ? sync_own_name : sync_project_name)(sync, path);
    }
}

/* Someone who deletes the mirror itself does not mean the project's files. */
static bool is_intact(const mirror *m) {
    AUTO_FREE char *work = mirror_place(m, m->work);
    AUTO_FREE char *top = mirror_place(m, m->root);
    for (size_t i = 0; i < m->code.count; i++) {
        AUTO_FREE char *place = path_join(top, m->code.entries[i].path);
        if (kind_of_file(place) == KIND_SOURCE && !file_exists(place))
            return false;
    }
    return file_is_dir(work);
}

void sync_settle_dropped(mirror_sync *sync) {
    AUTO_STRVEC dropped = sync->dropped;
    sync->dropped = (strvec){0};
    if (!dropped.count || !is_intact(sync->m))
        return;
    strvec_sort_natural(&dropped);
    for (size_t i = dropped.count; i-- > 0;) {
        const char *path = dropped.items[i];
        AUTO_FREE char *place = mirror_place(sync->m, path);
        struct stat there;
        if (is_absent(place) && lstat(path, &there) == 0 &&
            (S_ISDIR(there.st_mode) || was_published(sync, path, &there)) &&
            disk_remove(path, NULL))
            json_object_del(sync->ledger, path);
    }
}

void mirror_sync_step(mirror_sync *sync, double seconds) {
    double deadline = clock_steady() + seconds;
    if (sync->dropped.count && clock_steady() > sync->dropped_at + DROP_DELAY)
        sync_settle_dropped(sync);
    while (sync->next_folder < sync->folder_count && clock_steady() < deadline)
        sync_folder(sync, sync->next_folder++);
    if (sync->next_folder == sync->folder_count)
        sync->next_folder = 0;
}
