/* The part of layout.h that writes. */
#include "base/str.h"
#include "checkpoint/copy.h"
#include "observe/observe.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "remote/move/fields.h"
#include "remote/move/layout.h"
#include "store/store.h"

#include <fcntl.h>
#include <string.h>

enum { NANO = 1000000000 };

static int64_t modified_of(const laid_file *file) {
    int64_t modified = jsonx_get_int(file->offered, "modified").value;
    return modified > 0 ? modified : 0;
}

static bool make_parent(const laid_file *file, errinfo *err) {
    AUTO_FREE char *parent = path_parent(file->path);
    return disk_make_dirs(parent, file->area >= AREA_ATTEMPTS ? DISK_PRIVATE_DIR : DISK_SHARED_DIR,
                          err);
}

static bool make_part(const laid_file *file, errinfo *err) {
    mode_t mode = (mode_t)(jsonx_get_int(file->offered, "mode").value & 0777) | DISK_PRIVATE;
    if (!make_parent(file, err) ||
        (file_size(file->part) > file->size && !disk_remove(file->part, err)))
        return false;
    AUTO_CLOSE int fd = disk_open(file->part, O_WRONLY | O_CREAT | O_NOFOLLOW, mode, err);
    return fd >= 0 &&
           (!file->text || disk_write_at(fd, file->part, file->text, (size_t)file->size, 0, err));
}

bool layout_prepare(const layout *l, arrival *a, errinfo *err) {
    AUTO_JSON *useful = json_object();
    AUTO_JSON *placed = json_object();
    for (const laid_file *file = l->files; l->count && file < l->files + l->count; file++) {
        if (file->fate == FATE_PRESENT)
            json_object_set_new_nocheck(useful, file->path, json_true());
        if (!laid_file_comes(file))
            continue;
        arrival_add_placed(placed, file->path, file->link ? -1 : file->size, modified_of(file));
        arrival_add_placed(placed, file->part, -1, 0);
        json_object_set_new_nocheck(useful, file->part, json_true());
    }
    if (!arrival_replace_placed(a, placed, useful, err))
        return false;
    for (const laid_file *file = l->files; l->count && file < l->files + l->count; file++)
        if (laid_file_comes(file) && !file->link && !make_part(file, err))
            return false;
    return true;
}

/* {pieces} and their bytes */
bool answer_move_write(const question *q, message *answer, errinfo *err) {
    const json_t *pieces = json_object_get(q->fields, "pieces");
    size_t used = 0;
    (void)answer;
    for (size_t i = 0; i < json_array_size(pieces); i++) {
        AUTO_PIECE p = {0};
        if (!piece_from_json(json_array_get(pieces, i), used, &p, err))
            return false;
        if (p.length > q->bytes->length - used || !str_starts_with(path_name(p.path), PART_PREFIX))
            return error_fail(err, "a part of a file arrived damaged");
        AUTO_CLOSE int fd = disk_open(p.path, O_WRONLY | O_NOFOLLOW, DISK_PRIVATE, err);
        if (fd < 0 || !disk_write_at(fd, p.path, q->bytes->data + used, p.length, p.offset, err))
            return false;
        disk_start_flush(fd, p.offset, (int64_t)p.length);
        used += p.length;
    }
    return true;
}

/* Checkpoints and score files are known by their times too. */
static bool set_time(const laid_file *file, errinfo *err) {
    struct timespec time = {modified_of(file) / NANO, modified_of(file) % NANO};
    return utimensat(AT_FDCWD, file->part, (struct timespec[]){time, time}, 0) == 0 ||
           error_system(err, "cannot set the time of %s", file->part);
}

/* Hashing also syncs it. */
static bool verify(const laid_file *file, errinfo *err) {
    digest_text sum;
    if (!checkpoint_hash(file->part, &sum, err))
        return false;
    if (str_equal(sum.hex, file->sum.hex))
        return true;
    disk_remove(file->part, NULL);
    return error_fail(err, "%s arrived damaged", file->path);
}

static bool set_aside(const laid_file *file, const arrival *a, errinfo *err) {
    const char *base = a->areas.folders[AREA_CHECKPOINTS];
    for (area i = 0; i < AREA_COUNT && !path_below(file->path, base); i++)
        base = a->areas.folders[i];
    AUTO_FREE char *aside =
        str_format("%s/.runner/before-%s/%s", base, a->id, path_below(file->path, base));
    AUTO_FREE char *parent = path_parent(aside);
    return disk_make_dirs(parent, DISK_SHARED_DIR, err) &&
           (!file_exists(aside) || error_fail(err, "%s is in the way", aside)) &&
           disk_rename(file->path, aside, err);
}

static bool make_link(const laid_file *file, errinfo *err) {
    AUTO_FREE char *folder = path_parent(file->path);
    const char *nearby = path_below(file->link, folder);
    return make_parent(file, err) &&
           disk_symlink(str_is_empty(nearby) ? file->link : nearby, file->path, err);
}

static bool put_in_place(const laid_file *file, const arrival *a, errinfo *err) {
    if (file->fate == FATE_REPLACES && !set_aside(file, a, err))
        return false;
    if (!laid_file_comes(file))
        return true;
    if (file_exists(file->path))
        return error_fail(err, "%s has appeared meanwhile", file->path);
    return file->link ? make_link(file, err) : disk_rename_cached(file->part, file->path, err);
}

static bool for_each_part(const layout *l, bool (*act)(const laid_file *, errinfo *),
                          errinfo *err) {
    for (size_t i = 0; i < l->count; i++)
        if (laid_file_comes(&l->files[i]) && !l->files[i].link && !act(&l->files[i], err))
            return false;
    return true;
}

static bool sync_folders(const layout *l, errinfo *err) {
    AUTO_JSON *synced = json_object();
    for (size_t i = 0; i < l->count; i++) {
        AUTO_FREE char *folder = path_parent(l->files[i].path);
        if (!laid_file_comes(&l->files[i]) || json_object_get(synced, folder))
            continue;
        json_object_set_new_nocheck(synced, folder, json_true());
        if (!disk_sync_path(folder, err))
            return false;
    }
    return true;
}

static bool describe_entry(const catalog *c, catalog_entry *e, errinfo *err) {
    AUTO_FREE char *location = catalog_location(c, e);
    AUTO_TREE tree = {0};
    bool is_whole = checkpoint_tree_read(location, &tree, NULL) &&
                    (e->place == PLACE_PACKED ||
                     (tree.shape.size == e->shape.size && tree.shape.members == e->shape.members));
    e->copied = is_whole && e->place == PLACE_GONE;
    if (!is_whole)
        e->place = PLACE_GONE;
    else if (e->place == PLACE_PACKED)
        e->shape.modified = tree.shape.modified;
    else
        e->shape = tree.shape;
    return is_whole || e->kind == KIND_NONE ||
           error_fail(err, "%s has not arrived whole", location);
}

/* Each step is taken for all files before the next, so that one sync serves many. Links come last,
 * so that no file is put anywhere through one. */
bool layout_unpack(layout *l, const arrival *a, errinfo *err) {
    if (!for_each_part(l, set_time, err) || !for_each_part(l, verify, err))
        return false;
    for (int links = 0; links < 2; links++)
        for (size_t i = 0; i < l->count; i++)
            if ((l->files[i].link != NULL) == links && !put_in_place(&l->files[i], a, err))
                return false;
    for (size_t i = 0; i < l->catalog.count; i++)
        if (!describe_entry(&l->catalog, &l->catalog.entries[i], err))
            return false;
    return sync_folders(l, err);
}

static bool record_attempt(const layout *l, const arrival *a, int64_t attempt, errinfo *err) {
    AUTO_FREE char *log = store_log_path(a->dir, attempt, 0, 0);
    AUTO_FREE char *folder = path_parent(log);
    AUTO_FREE char *path = observe_writes_path(log);
    AUTO_BUFFER records = {0};
    if (jsonx_get_flag(a->offer, "observed"))
        observe_format_record(&records, NULL, 0);
    for (const laid_file *file = l->files; l->count && file < l->files + l->count; file++) {
        bool is_seen =
            file->fate != FATE_STAYS && jsonx_get_int(file->offered, "attempt").value == attempt;
        AUTO_FREE char *real = is_seen ? path_place(file->path) : NULL;
        if (real)
            observe_format_record(&records, real, jsonx_get_real(file->offered, "began").value);
    }
    return !records.length || !file_is_dir(folder) ||
           disk_write_file(path, records.data, records.length, DISK_PRIVATE, DISK_DURABLE, err);
}

bool layout_record(const layout *l, const arrival *a, errinfo *err) {
    AUTO_STRVEC names = {0};
    file_list(a->areas.folders[AREA_ATTEMPTS], &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        int64_t attempt = 0;
        if (number_parse_int(names.items[i], &attempt) && attempt > 0 &&
            !record_attempt(l, a, attempt, err))
            return false;
    }
    return true;
}
