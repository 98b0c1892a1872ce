/* The trainer's files: what an image keeps of them, and how they are taken back to that. */
#include "base/units.h"
#include "checkpoint/names.h"
#include "image/internal.h"
#include "os/disk.h"
#include "store/store.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Of data that is not copied, and of code above SUM_LIMIT, only the two ends are summed. */
enum { COPY_LIMIT = 64 << 20, SUM_LIMIT = 4 << 20, END_BYTES = 64 << 10 };
enum { BLOCK = 1 << 20, CLOSED_LIMIT = 256, SMALL_LIMIT = 1 << 20, ALL_SMALL_LIMIT = 8 << 20 };
#define COPIES "file-copies"
#define CHANGED_LIMIT (INT64_C(16) << 30)
#define SIZE_LIMIT (INT64_C(1) << 48)
/* By how many seconds a file server's clock may be ahead. */
enum { CLOCK_DOUBT = 2 };

typedef struct {
    char *path;
    int64_t size;
    file_use use;
    const json_t *facts;
} kept_file;

static void kept_file_free(kept_file *f) {
    free(f->path);
}

#define AUTO_KEPT AUTO(kept_file_free) kept_file

static kept_file kept_of(const json_t *facts) {
    char *path = jsonx_dup_text(facts, "path");
    int64_t size = jsonx_get_int(facts, "size").value;
    return (kept_file){path ? path : str_dup(""), size < 0 || size > SIZE_LIMIT ? 0 : size,
                       (file_use)jsonx_get_int(facts, "use").value, facts};
}

static json_t *facts_of(const json_t *manifest, const char *path) {
    AUTO_JSON *name = jsonx_text(path);
    return json_object_get(json_object_get(manifest, "files"), json_string_value(name));
}

/* A data set is often opened for writing, and never written. */
static bool is_changed_by_run(const json_t *manifest, const struct stat *info) {
    AUTO_FREE char *run_dir = jsonx_dup_text(manifest, "run");
    AUTO_FREE char *first = store_attempt_dir(run_dir, 1);
    AUTO_FREE char *spec = path_join(first, "spec.json");
    struct stat began;
    return stat(spec, &began) == 0 && file_modified(info) >= file_modified(&began);
}

void files_add(json_t *manifest, const char *path, const struct stat *info, file_use use,
               bool locked) {
    json_t *files = json_object_get(manifest, "files");
    AUTO_JSON *name = jsonx_text(path);
    const json_t *known = json_object_get(files, json_string_value(name));
    int64_t earlier = jsonx_get_int(known, "use").value;
    bool is_changed =
        jsonx_get_flag(known, "changed") || (use == USE_WRITE && is_changed_by_run(manifest, info));
    jsonx_set(files, json_string_value(name),
              json_pack("{sO sI sf si sI sb sb sb}", "path", name, "size",
                        (json_int_t)info->st_size, "modified", file_modified(info), "mode",
                        (int)(info->st_mode & 0777), "use",
                        (json_int_t)(use > earlier ? use : earlier), "locked",
                        locked || jsonx_get_flag(known, "locked"), "changed", is_changed, "again",
                        known != NULL));
}

void files_note_descriptor(json_t *manifest, const char *path, int flags, int64_t position) {
    json_t *facts = facts_of(manifest, path);
    jsonx_set_int(facts, "flags", flags);
    jsonx_set_int(facts, "position", position);
}

/* Whether one plain descriptor is all that led to it. */
static bool can_be_reopened(const kept_file *f) {
    return jsonx_get_int(f->facts, "position").known && !jsonx_get_flag(f->facts, "again") &&
           !jsonx_get_flag(f->facts, "locked");
}

void files_reopen_grown(const json_t *manifest, strvec *words) {
    const char *key;
    json_t *facts;
    json_object_foreach(json_object_get(manifest, "files"), key, facts) {
        AUTO_KEPT f = kept_of(facts);
        int flags = (int)jsonx_get_int(facts, "flags").value &
                    (O_ACCMODE | O_APPEND | O_NONBLOCK | O_SYNC | O_DIRECT);
        int fd = can_be_reopened(&f) && file_size(f.path) > f.size ? open(f.path, flags) : -1;
        if (fd >= 0 && lseek(fd, jsonx_get_int(facts, "position").value, SEEK_SET) >= 0)
            strvec_addf(words, "--inherit-fd=fd[%d]:%s", fd, f.path + 1);
    }
}

/* Models are the catalogue's to look after. */
static bool is_no_model(const observed_file *file) {
    AUTO_FREE char *folder = path_parent(file->path);
    return !checkpoint_name_is_of_model(file->path) && !checkpoint_name_is_image(folder);
}

bool files_is_log(const observed_file *file) {
    return checkpoint_name_is_log(file->path) || (file->was_appended_to && is_no_model(file));
}

bool files_has(const json_t *manifest, const char *path) {
    return facts_of(manifest, path) != NULL;
}

static bool add_closed(json_t *manifest, const observed_file *file, int64_t *room) {
    struct stat info;
    if (files_has(manifest, file->path) || !observed_file_stands(file) ||
        lstat(file->path, &info) != 0 || !S_ISREG(info.st_mode))
        return false;
    files_add(manifest, file->path, &info, USE_CLOSED, false);
    if (info.st_size <= SMALL_LIMIT && info.st_size <= *room && access(file->path, R_OK) == 0) {
        jsonx_set(facts_of(manifest, file->path), "small", json_true());
        *room -= info.st_size;
    }
    return true;
}

void files_add_own(json_t *manifest, const observation *seen) {
    const char *key;
    json_t *facts;
    json_object_foreach(json_object_get(manifest, "files"), key, facts) {
        AUTO_KEPT f = kept_of(facts);
        const observed_file *file = observe_find(seen, f.path);
        if (f.use < USE_APPEND && f.size <= SUM_LIMIT && file && observed_file_is_written(file))
            jsonx_set_int(facts, "use", USE_WRITE);
    }
    size_t added = 0;
    int64_t room = ALL_SMALL_LIMIT;
    for (size_t i = seen->file_count; i-- > 0 && added < CLOSED_LIMIT;)
        if (observed_file_is_written(&seen->files[i]) && files_is_log(&seen->files[i]))
            added += add_closed(manifest, &seen->files[i], &room);
    /* Any of these may be a log with one line so far. */
    for (size_t i = seen->file_count; i-- > 0 && added < CLOSED_LIMIT;)
        if (seen->files[i].origin == OBSERVED_CREATED && is_no_model(&seen->files[i]))
            added += add_closed(manifest, &seen->files[i], &room);
}

static bool is_copied(const kept_file *f) {
    int64_t limit = jsonx_get_flag(f->facts, "changed") ? CHANGED_LIMIT : COPY_LIMIT;
    return jsonx_get_flag(f->facts, "small") ||
           (f->use >= USE_APPEND && (f->size <= limit || str_starts_with(f->path, "/dev/shm/")));
}

int64_t files_size(const json_t *manifest) {
    const char *key;
    json_t *facts;
    int64_t size = 0;
    json_object_foreach(json_object_get(manifest, "files"), key, facts) {
        AUTO_KEPT f = kept_of(facts);
        size += is_copied(&f) ? f.size : 0;
    }
    return size;
}

static bool copy_range(const char *from, int64_t start, int64_t end, int fd, const char *to,
                       errinfo *err) {
    for (; start < end; start += BLOCK) {
        AUTO_BUFFER block = {0};
        size_t count = end - start < BLOCK ? (size_t)(end - start) : BLOCK;
        if (!file_read_range(from, start, count, &block, err) ||
            !disk_write(fd, to, block.data, block.length, err))
            return false;
    }
    return true;
}

bool files_append(const char *from, int64_t start, int64_t end, const char *to, errinfo *err) {
    AUTO_CLOSE int fd = disk_open(to, O_WRONLY | O_CREAT | O_APPEND, DISK_PRIVATE, err);
    return fd >= 0 && copy_range(from, start, end, fd, to, err) && disk_sync(fd, to, err);
}

/* All go into one file, which takes one sync. */
static bool copy_in(const kept_file *f, json_t *facts, const char *image, errinfo *err) {
    AUTO_FREE char *to = path_join(image, COPIES);
    AUTO_CLOSE int fd = disk_open(to, O_WRONLY | O_CREAT | O_APPEND, DISK_PRIVATE, err);
    jsonx_set_int(facts, "start", file_size(to));
    return fd >= 0 && copy_range(f->path, 0, f->size, fd, to, err);
}

/* Of the bytes that it had when the image was made. */
static bool sum_of(const kept_file *f, int64_t *sum) {
    bool is_small_code = f->use == USE_CODE && f->size <= SUM_LIMIT;
    int64_t last = 0;
    if (is_copied(f) || is_small_code || f->size <= 2 * (int64_t)END_BYTES)
        return sum_range(f->path, 0, f->size, sum, NULL);
    bool is_read = sum_range(f->path, 0, END_BYTES, sum, NULL) &&
                   sum_range(f->path, f->size - END_BYTES, f->size, &last, NULL);
    *sum ^= last >> 1;
    return is_read;
}

bool files_copy(json_t *manifest, const char *image, errinfo *err) {
    const char *key;
    json_t *facts;
    json_object_foreach(json_object_get(manifest, "files"), key, facts) {
        AUTO_KEPT f = kept_of(facts);
        int64_t sum = 0;
        if (is_copied(&f) ? !copy_in(&f, facts, image, err)
                          : f.use >= USE_APPEND && !disk_sync_path(f.path, err))
            return false;
        if (sum_of(&f, &sum))
            jsonx_set_int(facts, "sum", sum);
    }
    return true;
}

/* As far as can be told. */
static bool begins_as_it_did(const kept_file *f, const struct stat *now) {
    opt_int then = jsonx_get_int(f->facts, "sum");
    int64_t sum = 0;
    return now->st_size >= f->size && (!then.known || (sum_of(f, &sum) && sum == then.value));
}

static bool is_untouched(const kept_file *f, const struct stat *now) {
    return now->st_size == f->size &&
           file_modified(now) == jsonx_get_real(f->facts, "modified").value;
}

static bool check_one(const kept_file *f, errinfo *err) {
    struct stat now;
    if (is_copied(f) || f->use == USE_CLOSED)
        return true;
    if (stat(f->path, &now) != 0)
        return error_system(err, "it needs %s", f->path);
    return is_untouched(f, &now) ||
           (begins_as_it_did(f, &now) &&
            (f->use >= USE_APPEND || now.st_size == f->size || can_be_reopened(f))) ||
           error_fail(err, "%s has changed since", f->path);
}

bool files_check(const json_t *manifest, const json_t *moved, errinfo *err) {
    const char *key;
    json_t *facts;
    json_object_foreach(json_object_get(manifest, "files"), key, facts) {
        AUTO_KEPT f = kept_of(facts);
        const char *now = json_string_value(json_object_get(moved, f.path));
        if (now)
            str_replace(&f.path, now);
        if (!check_one(&f, err))
            return false;
    }
    return true;
}

char *files_undone_dir(const image_return *back) {
    AUTO_FREE char *attempt = store_attempt_dir(back->run_dir, back->last);
    return path_join(attempt, "undone");
}

char *files_free_name(const char *folder, const char *path) {
    char *name = path_join(folder, path_name(path));
    for (int number = 2; file_exists(name); number++) {
        free(name);
        name = str_format("%s/%.200s.%d", folder, path_name(path), number);
    }
    return name;
}

/* Keeps what the file holds from `start` on, under a name that is free. */
static bool set_aside(const kept_file *f, int64_t start, int64_t end, const image_return *back,
                      strvec *notes, errinfo *err) {
    AUTO_FREE char *folder = files_undone_dir(back);
    AUTO_FREE char *to = files_free_name(folder, f->path);
    if (!disk_make_dirs(folder, DISK_PRIVATE_DIR, err) ||
        !files_append(f->path, start, end, to, err) || !disk_sync_path(folder, err))
        return false;
    strvec_addf(notes, "%s is again as the image had it; %s in %s", f->path,
                start || !f->size ? "what was added since is" : "its later version is", to);
    return true;
}

static bool rewrite(const kept_file *f, const char *image, errinfo *err) {
    AUTO_FREE char *copy = path_join(image, COPIES);
    int64_t start = jsonx_get_int(f->facts, "start").value;
    AUTO_FREE char *folder = path_parent(f->path);
    mode_t mode = (mode_t)jsonx_get_int(f->facts, "mode").value & 0777;
    AUTO_CLOSE int fd = disk_make_dirs(folder, DISK_PRIVATE_DIR, err)
                            ? disk_open(f->path, O_WRONLY | O_CREAT | O_NOFOLLOW, mode, err)
                            : -1;
    return fd >= 0 && copy_range(copy, start, start + f->size, fd, f->path, err) &&
           disk_truncate(fd, f->path, f->size, err);
}

bool files_is_written_after(const struct stat *info, opt_real end) {
    return !end.known || file_modified(info) > end.value + CLOCK_DOUBT;
}

/* One that is gone or rewritten comes back only if the trainer was seen to do that, and last. */
static bool closed_stays(const kept_file *f, const later *since) {
    const observed_file *seen = observe_find(&since->seen, f->path);
    bool can_come_back = is_copied(f) && json_object_get(since->was_free, f->path);
    struct stat now;
    if (lstat(f->path, &now) != 0)
        return !can_come_back;
    if (!S_ISREG(now.st_mode) || is_untouched(f, &now) ||
        files_is_written_after(&now, since->back->ends[since->back->last]))
        return true;
    return !begins_as_it_did(f, &now) &&
           !(can_come_back && seen && observed_file_stands(seen) &&
             !files_is_written_after(&now, known_real(seen->touched.time)));
}

static bool put_back(const kept_file *f, const image_return *back, strvec *notes, errinfo *err) {
    struct stat now;
    if (stat(f->path, &now) != 0 || str_starts_with(f->path, "/dev/shm/sem."))
        return rewrite(f, back->image, err);
    /* Others append to it too, such as the trials of a sweep, and the trainer can go on there. */
    if (f->use == USE_APPEND && now.st_size > f->size &&
        files_is_written_after(&now, back->ends[back->last]))
        return true;
    if (!begins_as_it_did(f, &now))
        return set_aside(f, 0, now.st_size, back, notes, err) && rewrite(f, back->image, err);
    if (!is_copied(f) && f->use == USE_WRITE && !is_untouched(f, &now))
        strvec_addf(notes, "%s was too large to copy, so changes within its first %s stay", f->path,
                    units_bytes(f->size).text);
    if (now.st_size == f->size)
        return true;
    AUTO_CLOSE int fd = disk_open(f->path, O_WRONLY, 0, err);
    return fd >= 0 && set_aside(f, f->size, now.st_size, back, notes, err) &&
           disk_truncate(fd, f->path, f->size, err);
}

bool files_put_back(const later *since, strvec *notes, errinfo *err) {
    const char *key;
    json_t *facts;
    json_object_foreach(json_object_get(since->manifest, "files"), key, facts) {
        AUTO_KEPT f = kept_of(facts);
        if ((f.use >= USE_APPEND || (f.use == USE_CLOSED && !closed_stays(&f, since))) &&
            !put_back(&f, since->back, notes, err))
            return false;
    }
    return true;
}
