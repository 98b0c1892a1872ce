#include "snapshot/mirror_parts.h"

#include "base/str.h"
#include "base/workspace.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "snapshot/store.h"

#include <string.h>
#include <unistd.h>

enum { COPY_CHUNK = 1 << 20 };

void mirror_free(mirror *m) {
    free(m->prefix);
    free(m->root);
    free(m->work);
    free(m->digest);
    snapshot_free(&m->code);
    strvec_free(&m->outputs);
    *m = (mirror){0};
}

json_t *mirror_to_json(const mirror *m) {
    json_t *stored = json_object();
    jsonx_set_text(stored, "prefix", m->prefix);
    jsonx_set_text(stored, "root", m->root);
    jsonx_set_text(stored, "work", m->work);
    jsonx_set(stored, "own", json_boolean(m->own));
    jsonx_set_text(stored, "digest", m->digest);
    jsonx_set(stored, "outputs", jsonx_texts(&m->outputs));
    jsonx_set_int(stored, "began", m->began);
    jsonx_set(stored, "ready", json_boolean(m->ready));
    return stored;
}

/* What is below a prefix gets removed, so a damaged record must not name just any folder. */
static bool is_prefix(const char *path) {
    AUTO_FREE char *parent = path_parent(path);
    return *path == '/' && *path_name(path) && *path_name(path) != '.' &&
           (str_ends_with(parent, "/" WORKSPACE_FROZEN) ||
            str_ends_with(parent, "/" WORKSPACE_OWN));
}

bool mirror_from_json(const json_t *stored, mirror *m, errinfo *err) {
    *m = (mirror){.prefix = jsonx_dup_text(stored, "prefix"),
                  .root = jsonx_dup_text(stored, "root"),
                  .work = jsonx_dup_text(stored, "work"),
                  .own = jsonx_get_flag(stored, "own"),
                  .digest = jsonx_dup_text(stored, "digest"),
                  .began = jsonx_get_int(stored, "began").value,
                  .ready = jsonx_get_flag(stored, "ready")};
    jsonx_get_texts(stored, "outputs", &m->outputs);
    if (!m->prefix || !m->root || !m->work || !is_prefix(m->prefix))
        return error_fail(err, "the record of the run's working folder is damaged");
    return !m->digest || snapshot_load(m->digest, &m->code, err);
}

char *mirror_place(const mirror *m, const char *path) {
    return str_format("%s%s", m->prefix, path[1] ? path : "");
}

const snapshot_entry *mirror_entry(const mirror *m, const char *path) {
    const char *below = path_below(path, m->root);
    return below ? snapshot_find(&m->code, below) : NULL;
}

bool mirror_has_folder(const mirror *m, const char *path) {
    const char *below = path_below(path, m->root);
    return path_below(m->work, path) || (below && snapshot_has_folder(&m->code, below));
}

bool mirror_skips(const char *name) {
    return str_equal(name, "__pycache__") || str_equal(name, WORKSPACE_FROZEN) ||
           str_starts_with(name, ".nfs");
}

/* Whole even seconds, which every file system keeps. */
struct timespec mirror_copy_time(const mirror *m) {
    return (struct timespec){.tv_sec = (time_t)(m->began / 2000000000 * 2 - 2)};
}

bool mirror_copy_file(const char *from, const char *to, const struct timespec *time, errinfo *err) {
    AUTO_CLOSE int input = file_open(from, err);
    AUTO_FREE char *chunk = mem_alloc(COPY_CHUNK, 1);
    AUTO_DRAFT draft = {0};
    struct stat info;
    if (input < 0 || fstat(input, &info) != 0)
        return error_system(err, "cannot read %s", from);
    if (!disk_draft_open(&draft, to, info.st_mode & 0777, err))
        return false;
    for (ssize_t got; (got = read(input, chunk, COPY_CHUNK));) {
        if (got < 0)
            return error_system(err, "cannot read %s", from);
        if (!disk_draft_write(&draft, chunk, (size_t)got, err))
            return false;
    }
    futimens(draft.fd, (struct timespec[]){info.st_atim, time ? *time : info.st_mtim});
    return disk_draft_commit(&draft, time ? DISK_CACHED : DISK_EXCLUSIVE, err);
}

bool mirror_link_back(const mirror *m, const char *path, errinfo *err) {
    const char *name = path_name(path);
    AUTO_FREE char *target = str_format("%.*s./%s", (int)(name - path), path, name);
    AUTO_FREE char *place = mirror_place(m, path);
    return disk_symlink(target, place, err);
}

char *mirror_link_origin(const char *place) {
    AUTO_FREE char *target = file_read_link(place);
    if (!target || *target != '/')
        return NULL;
    const char *name = path_name(target);
    bool is_marked = name - target >= 3 && strncmp(name - 3, "/./", 3) == 0;
    return is_marked ? path_absolute(target, NULL) : NULL;
}

bool mirror_begin(mirror *m, errinfo *err) {
    AUTO_FREE char *shelf = path_parent(m->prefix);
    AUTO_FREE char *ignores = path_join(shelf, ".gitignore");
    AUTO_FREE char *probe = path_join(m->prefix, "clock");
    AUTO_DRAFT draft = {0};
    struct stat info;
    /* Another run removes the shelf when it leaves it empty, so the second try is for that. */
    for (int tries = 2;
         !(disk_make_dirs(shelf, DISK_SHARED_DIR, err) &&
           disk_make_dirs(m->prefix, m->own ? DISK_SHARED_DIR : DISK_PRIVATE_DIR, err));)
        if (!--tries)
            return false;
    if (!file_exists(ignores))
        disk_write_file(ignores, "*\n", 2, DISK_SHARED, DISK_CACHED, NULL);
    if (!disk_draft_open(&draft, probe, DISK_PRIVATE, err))
        return false;
    if (fstat(draft.fd, &info) != 0)
        return error_system(err, "cannot read %s", probe);
    m->began = (int64_t)info.st_ctim.tv_sec * 1000000000 + info.st_ctim.tv_nsec;
    return true;
}
