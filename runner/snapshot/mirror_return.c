/* Empties a mirror after its attempt. */
#include "base/str.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "snapshot/kinds.h"
#include "snapshot/mirror_sync.h"
#include "snapshot/store.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    mirror_sync *sync;
    const mirror *m;
    snapshot_reader *reader;
    strvec *warnings;
    bool *has_remains; /* in a folder that cannot be emptied */
} handover;

/* Gives it the name `to` if that is free, across file systems too. */
static bool move_to_free_name(const char *place, const char *to, errinfo *err) {
    AUTO_FREE char *folder = path_parent(to);
    AUTO_FREE char *target = file_read_link(place);
    errinfo trouble;
    if (!disk_make_dirs(folder, DISK_SHARED_DIR, err))
        return false;
    bool named = target
                     ? disk_symlink(target, to, &trouble)
                     : disk_link(place, to, &trouble) ||
                           (trouble.system == EXDEV && mirror_copy_file(place, to, NULL, &trouble));
    if (!named && err)
        *err = trouble;
    return named && disk_remove(place, err);
}

static bool replace(const char *place, const char *path, errinfo *err) {
    errinfo trouble;
    if (disk_rename(place, path, &trouble))
        return true;
    if (trouble.system != EXDEV)
        return error_fail(err, "%s", trouble.text);
    AUTO_FREE char *near = str_format("%s.runner-arriving", path);
    return disk_remove(near, err) && mirror_copy_file(place, near, NULL, err) &&
           disk_rename(near, path, err) && disk_remove(place, err);
}

/* result.txt becomes result.train-7.txt. */
static char *free_name_beside(const handover *h, const char *path) {
    const char *dot = strrchr(path_name(path), '.');
    int stem = (int)(dot && dot > path_name(path) ? (size_t)(dot - path) : strlen(path));
    const char *id = path_name(h->m->prefix);
    char *name = str_format("%.*s.%s%s", stem, path, id, path + stem);
    for (int number = 2; file_exists(name); number++) {
        free(name);
        name = str_format("%.*s.%s.%d%s", stem, path, id, number, path + stem);
    }
    return name;
}

static bool keep_beside(const handover *h, const char *place, const char *path, errinfo *err) {
    AUTO_FREE char *other = free_name_beside(h, path);
    if (!move_to_free_name(place, other, err))
        return false;
    strvec_addf(h->warnings, "%s holds what this run did not write, so the run's own is %s", path,
                path_name(other));
    return true;
}

static bool read_small(const char *path, int64_t limit, buffer *content) {
    AUTO_FREE char *target = file_read_link(path);
    buffer_add_text(content, target ? target : "");
    return target || file_read(path, (size_t)limit, content, NULL);
}

static bool starts_with(const buffer *whole, const buffer *start) {
    return whole->length >= start->length &&
           memcmp(buffer_text(whole), buffer_text(start), start->length) == 0;
}

static bool holds(const char *path, const buffer *content) {
    AUTO_BUFFER found = {0};
    return read_small(path, (int64_t)content->length, &found) && found.length == content->length &&
           starts_with(&found, content);
}

static bool append(const char *path, const char *bytes, size_t count, errinfo *err) {
    AUTO_CLOSE int fd = disk_open(path, O_WRONLY | O_APPEND, 0, err);
    return fd >= 0 && disk_write(fd, path, bytes, count, err) && disk_sync(fd, path, err);
}

/* A file of the snapshot that the trainer has written to. */
static bool return_copy(const handover *h, const snapshot_entry *entry, const char *place,
                        const char *path, errinfo *err) {
    AUTO_BUFFER kept = {0};
    AUTO_BUFFER now = {0};
    if (!snapshot_read(h->reader, entry, &kept, err))
        return false;
    if (holds(place, &kept))
        return disk_remove(place, err);
    if (h->m->own)
        return true;
    if (!file_exists(path))
        return move_to_free_name(place, path, err);
    file_kind kind = kind_of_file(path);
    if (kind != KIND_SOURCE && holds(path, &kept))
        return replace(place, path, err);
    bool has_grown = kind != KIND_SOURCE && kind != KIND_CONFIG && !file_is_dir(path) &&
                     read_small(place, SNAPSHOT_MAX_FILE_BYTES, &now) && starts_with(&now, &kept) &&
                     (!kept.length ? kind == KIND_TABLE || str_ends_with(path, ".txt")
                                   : kept.data[kept.length - 1] == '\n');
    if (!has_grown)
        return keep_beside(h, place, path, err);
    return append(path, now.data + kept.length, now.length - kept.length, err) &&
           disk_remove(place, err);
}

static bool is_untouched_copy(const handover *h, const char *path, const struct stat *own) {
    const snapshot_entry *entry = mirror_entry(h->m, path);
    return own->st_mtim.tv_sec == mirror_copy_time(h->m).tv_sec && !own->st_mtim.tv_nsec &&
           (entry ? entry->size == own->st_size : h->m->own && file_size(path) == own->st_size);
}

static bool have_same_content(const char *place, const char *path, const struct stat *own) {
    AUTO_BUFFER content = {0};
    return own->st_size <= SELECT_LARGE_CODE_BYTES &&
           read_small(place, SELECT_LARGE_CODE_BYTES, &content) && holds(path, &content);
}

static bool return_file(const handover *h, const char *path, const char *place,
                        const struct stat *own, errinfo *err) {
    AUTO_FREE char *origin = mirror_link_origin(place);
    const snapshot_entry *entry = mirror_entry(h->m, path);
    if (origin || is_untouched_copy(h, path, own) ||
        (!S_ISREG(own->st_mode) && !S_ISLNK(own->st_mode)))
        return disk_remove(place, err);
    struct stat there;
    bool is_taken = lstat(path, &there) == 0;
    if (!h->m->own && (is_taken ? there.st_dev == own->st_dev && there.st_ino == own->st_ino
                                : sync_was_withdrawn(h->sync, path, own)))
        return disk_remove(place, err);
    if (entry && !strvec_contains(&h->m->outputs, entry->path))
        return return_copy(h, entry, place, path, err);
    if (h->m->own)
        return true;
    if (!is_taken)
        return move_to_free_name(place, path, err);
    if (sync_may_replace(h->sync, path, &there))
        return replace(place, path, err);
    return have_same_content(place, path, own) ? disk_remove(place, err)
                                               : keep_beside(h, place, path, err);
}

static bool return_folder(const handover *h, const char *dir, errinfo *err);

/* As one that root has made in a container. */
static bool is_anothers_folder(const char *place, const struct stat *own) {
    return S_ISDIR(own->st_mode) && own->st_uid != geteuid() && access(place, W_OK) != 0 &&
           errno == EACCES;
}

/* What cannot be read, or has no free name, is still among the remains. */
static void copy_out(const handover *h, const char *path) {
    AUTO_FREE char *place = mirror_place(h->m, path);
    AUTO_STRVEC names = {0};
    struct stat own;
    if (lstat(place, &own) != 0 || mirror_skips(path_name(path)))
        return;
    if (S_ISREG(own.st_mode) && !file_exists(path))
        mirror_copy_file(place, path, NULL, NULL);
    if (S_ISDIR(own.st_mode) && disk_make_dirs(path, DISK_SHARED_DIR, NULL))
        file_list(place, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        copy_out(h, inner);
    }
}

static bool set_remains_aside(const handover *h, errinfo *err) {
    AUTO_FREE char *aside = str_format("%s.left-1", h->m->prefix);
    for (int number = 2; file_exists(aside); number++) {
        free(aside);
        aside = str_format("%s.left-%d", h->m->prefix, number);
    }
    strvec_addf(h->warnings,
                "folders that a container made as root stay in %s; what could be read of them "
                "was copied to the project, and with `--user` they would have been moved",
                aside);
    return disk_rename(h->m->prefix, aside, err);
}

/* A new folder moves in one step if it can. One file that cannot go does not hold up the rest. */
static bool return_name(const handover *h, const char *path, errinfo *err) {
    AUTO_FREE char *place = mirror_place(h->m, path);
    struct stat own;
    if (lstat(place, &own) != 0)
        return errno == ENOENT || error_system(err, "cannot read %s", place);
    if (is_anothers_folder(place, &own)) {
        if (!h->m->own)
            copy_out(h, path);
        *h->has_remains |= !h->m->own;
        return true;
    }
    if (mirror_skips(path_name(path)))
        return str_equal(path_name(path), "__pycache__") ? disk_remove_tree(place, err) : true;
    if (!S_ISDIR(own.st_mode))
        return return_file(h, path, place, &own, err);
    if (h->m->own || mirror_has_folder(h->m, path) || file_is_dir(path))
        return return_folder(h, path, err);
    AUTO_FREE char *name = file_exists(path) ? free_name_beside(h, path) : str_dup(path);
    if (!json_object_get(h->sync->ledger, path) && disk_rename(place, name, NULL))
        return true;
    return return_folder(h, path, err);
}

static bool return_folder(const handover *h, const char *dir, errinfo *err) {
    AUTO_FREE char *place = mirror_place(h->m, dir);
    AUTO_STRVEC names = {0};
    if (!file_list(place, &names, err))
        return false;
    if (!h->m->own)
        sync_follow_moved_links(h->sync, dir, &names);
    bool whole = true;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(dir, names.items[i]);
        whole = return_name(h, path, whole ? err : NULL) && whole;
    }
    if (!h->m->own || !str_equal(dir, h->m->work))
        disk_remove(place, NULL);
    return whole;
}

static void remove_empty_shelf(const mirror *m) {
    AUTO_FREE char *shelf = path_parent(m->prefix);
    AUTO_FREE char *ignores = path_join(shelf, ".gitignore");
    AUTO_STRVEC names = {0};
    if (file_list(shelf, &names, NULL) && names.count <= 1 && !file_exists(m->prefix) &&
        (!names.count || strvec_contains(&names, ".gitignore")) && disk_remove(ignores, NULL))
        disk_remove(shelf, NULL);
}

bool mirror_hand_back(mirror_sync *sync, strvec *warnings, errinfo *err) {
    const mirror *m = sync->m;
    AUTO_SNAPSHOT_READER *reader = snapshot_reader_new(&m->code);
    bool has_remains = false;
    handover h = {sync, m, reader, warnings, &has_remains};
    if (!m->own && m->ready && json_object_size(sync->ledger)) {
        sync->next_folder = 0;
        mirror_sync_step(sync, INFINITY);
        sync_settle_dropped(sync);
    }
    bool whole = !m->own && !m->ready ? disk_remove_tree(m->prefix, err)
                                      : !file_exists(m->prefix) || return_folder(&h, "/", err);
    whole = whole && (!has_remains || !file_exists(m->prefix) || set_remains_aside(&h, err));
    remove_empty_shelf(m);
    return whole;
}
