#include "pull/partial.h"

#include "base/str.h"
#include "checkpoint/move.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <zlib.h>

enum { RECORD_LIMIT = 256, FLUSH_EVERY = 8 << 20, LONGEST_NAME = 200 };

char *partial_sibling(const char *target, const char *suffix) {
    AUTO_FREE char *parent = path_parent(target);
    const char *name = path_name(target);
    size_t length = strlen(name);
    if (length <= LONGEST_NAME)
        return str_format("%s/.%s.%s", parent, name, suffix);
    return str_format("%s/.%08lx.%s", parent, crc32_z(0, (const Bytef *)name, length), suffix);
}

/* The holder removes the record when it is done, so a lock counts only on the file that still has
 * the name. Where the file system has no locks, there is nothing to do but go on. */
static bool lock_record(partial *p, const char *target, errinfo *err) {
    struct stat held;
    struct stat named;
    int fd = p->record =
        disk_open(p->record_path, O_RDWR | O_CREAT | O_NOFOLLOW, DISK_PRIVATE, err);
    if (fd < 0)
        return false;
    if ((flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) || fstat(fd, &held) != 0 ||
        stat(p->record_path, &named) != 0 || held.st_ino != named.st_ino) {
        file_close(&p->record);
        return error_fail(err, "another pull is writing %s; try again when it has ended", target);
    }
    return true;
}

/* Of one length always, so that it can be overwritten in place. */
static bool write_record(const partial *p, errinfo *err) {
    AUTO_FREE char *line =
        str_format("%s %019" PRId64 " %010" PRIu32 "\n", p->content->stamp.hex, p->kept, p->crc);
    return disk_write_at(p->record, p->record_path, line, strlen(line), 0, err);
}

static bool add_to_crc(void *crc, const void *bytes, size_t count, errinfo *err) {
    (void)err;
    *(uint32_t *)crc = (uint32_t)crc32_z(*(uint32_t *)crc, bytes, count);
    return true;
}

static bool take_up(partial *p) {
    AUTO_BUFFER text = {0};
    AUTO_STRVEC fields = {0};
    file_read_fd(p->record, p->record_path, RECORD_LIMIT, &text, NULL);
    strvec_split(&fields, buffer_text(&text), " \n");
    int64_t kept = 0;
    int64_t crc = 0;
    if (fields.count != 3 || !str_equal(fields.items[0], p->content->stamp.hex) ||
        !number_parse_int(fields.items[1], &kept) || !number_parse_int(fields.items[2], &crc) ||
        kept <= 0 || kept > p->content->size)
        return false;
    pull_source disk = source_local();
    errinfo ignored;
    uint32_t found = 0;
    if (!inventory_read(&disk, p->path, p->content, 0, kept, add_to_crc, &found, &ignored) ||
        (p->keeps_crc && found != crc))
        return false;
    p->kept = kept;
    p->crc = found;
    return true;
}

bool partial_open(partial *p, const char *target, const inventory *content, bool keeps_crc,
                  errinfo *err) {
    *p = (partial){
        .holder = partial_sibling(target, "part"), .content = content, .record = -1, .fd = -1};
    p->path = content->form == FORM_SET ? path_join(p->holder, "set") : str_dup(p->holder);
    p->keeps_crc = keeps_crc;
    p->record_path = partial_sibling(target, "resume");
    AUTO_FREE char *parent = path_parent(target);
    if (!disk_make_dirs(parent, DISK_SHARED_DIR, err) || !lock_record(p, target, err))
        return false;
    if (!take_up(p) &&
        !(disk_remove_tree(p->holder, err) && disk_truncate(p->record, p->record_path, 0, err)))
        return false;
    return content->form == FORM_FILE || disk_make_dirs(p->holder, DISK_SHARED_DIR, err);
}

static const source_entry *current_entry(const partial *p) {
    return &p->content->entries.items[p->entry];
}

static bool open_entry(partial *p, errinfo *err) {
    if (p->fd >= 0)
        return true;
    AUTO_FREE char *path = inventory_path(p->content, p->path, current_entry(p));
    mode_t mode = current_entry(p)->info.permissions | DISK_PRIVATE;
    p->fd = disk_open(path, O_WRONLY | O_CREAT | O_NOFOLLOW, mode, err);
    p->flushed = p->kept - p->entry_start;
    return p->fd >= 0;
}

/* Creates an entry that has no bytes, and puts the last touch to one that has all of them. */
static bool finish_entry(partial *p, errinfo *err) {
    const source_info *info = &current_entry(p)->info;
    AUTO_FREE char *path = inventory_path(p->content, p->path, current_entry(p));
    if (info->kind == SOURCE_FOLDER)
        return disk_make_dirs(path, DISK_SHARED_DIR, err);
    if (!open_entry(p, err) || !disk_truncate(p->fd, path, info->size, err))
        return false;
    futimens(p->fd,
             (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {.tv_sec = (time_t)info->modified}});
    bool ok = disk_sync(p->fd, path, err);
    file_close(&p->fd);
    return ok;
}

static bool finish_full_entries(partial *p, errinfo *err) {
    while (p->entry < p->content->entries.count &&
           p->entry_start + current_entry(p)->info.size <= p->kept) {
        if (!finish_entry(p, err))
            return false;
        p->entry_start += current_entry(p)->info.size;
        p->entry++;
    }
    return true;
}

bool partial_append(partial *p, const void *bytes, size_t count, errinfo *err) {
    if (!finish_full_entries(p, err) || !open_entry(p, err) ||
        !disk_write_at(p->fd, p->path, bytes, count, p->kept - p->entry_start, err))
        return false;
    p->kept += (int64_t)count;
    if (p->keeps_crc)
        add_to_crc(&p->crc, bytes, count, err);
    int64_t unflushed = p->kept - p->entry_start - p->flushed;
    if (unflushed >= FLUSH_EVERY) {
        disk_start_flush(p->fd, p->flushed, unflushed);
        p->flushed += unflushed;
    }
    return write_record(p, err);
}

bool partial_complete(partial *p, errinfo *err) {
    bool ok = finish_full_entries(p, err);
    for (size_t i = 0; ok && i < p->content->entries.count; i++) {
        AUTO_FREE char *path = inventory_path(p->content, p->path, &p->content->entries.items[i]);
        if (p->content->entries.items[i].info.kind == SOURCE_FOLDER)
            ok = disk_sync_path(path, err);
    }
    return ok && (p->content->form == FORM_FILE || disk_sync_path(p->holder, err));
}

static bool is_real_folder(const char *path) {
    struct stat info;
    return lstat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

/* Goes through what the folder `old` has and `fresh` lacks, and with `moves` takes it over. */
static bool carry_over(const char *old, const char *fresh, bool moves, errinfo *err) {
    AUTO_STRVEC names = {0};
    if (!is_real_folder(old))
        return true;
    if (!is_real_folder(fresh))
        return error_fail(err, "%s is a folder, and a file does not replace one", old);
    bool ok = file_list(old, &names, err);
    for (size_t i = 0; ok && i < names.count; i++) {
        AUTO_FREE char *from = path_join(old, names.items[i]);
        AUTO_FREE char *to = path_join(fresh, names.items[i]);
        ok = file_exists(to) ? carry_over(from, to, moves, err)
                             : !moves || disk_rename(from, to, err);
    }
    return ok;
}

static bool retire(const char *old, const char *target, errinfo *err) {
    return carry_over(old, target, true, err) && checkpoint_remove(old, err);
}

bool partial_is_unfinished(const char *target) {
    AUTO_FREE char *old = partial_sibling(target, "old");
    return checkpoint_exists(old);
}

bool partial_install(const char *path, const char *target, errinfo *err) {
    if (!checkpoint_is_set(path) && !file_is_dir(path))
        return disk_rename(path, target, err);
    /* Several files cannot take the place of others in one step. Whatever an earlier try left in
     * `old` may be the user's. */
    AUTO_FREE char *old = partial_sibling(target, "old");
    bool replaces = checkpoint_exists(target);
    if (replaces && !(retire(old, target, err) && carry_over(target, path, false, err) &&
                      checkpoint_move(target, old, err)))
        return false;
    if (checkpoint_move(path, target, err))
        return retire(old, target, err);
    if (replaces && !checkpoint_exists(target))
        checkpoint_move(old, target, NULL);
    return false;
}

void partial_discard(partial *p) {
    p->kept = 0;
}

void partial_close(partial *p) {
    if (!p->holder)
        return;
    file_close(&p->fd);
    if (p->record >= 0 && p->kept == 0) {
        disk_remove_tree(p->holder, NULL);
        disk_remove(p->record_path, NULL);
    }
    file_close(&p->record);
    free(p->holder);
    free(p->path);
    free(p->record_path);
    *p = (partial){0};
}
