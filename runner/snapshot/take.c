#include "snapshot/take.h"

#include "base/str.h"
#include "os/file.h"
#include "os/path.h"
#include "snapshot/hashes.h"
#include "snapshot/kinds.h"
#include "snapshot/store.h"

#include <fcntl.h>

enum { TRIES = 20 };

typedef struct {
    const char *root;
    hash_cache *hashes;
    snapshot *taken;
    strvec changed_once, restless;
    const snapshot_entry *last_read;
    bool is_unreadable;
} taker;

static void taker_free(taker *t) {
    hash_cache_free(&t->hashes);
    strvec_free(&t->changed_once);
    strvec_free(&t->restless);
}

static bool add_file(void *context, const char *path, const struct stat *info) {
    taker *t = context;
    snapshot_entry entry = {.path = str_dup(path)};
    bool readable =
        !strvec_contains(&t->restless, path) && hash_cache_describe(t->hashes, info, &entry);
    if (readable)
        *ARRAY_ADD(t->taken->entries, t->taken->count) = entry;
    else
        free(entry.path);
    return readable;
}

static void survey(taker *t, const select_rules *rules, select_report *report) {
    snapshot_free(t->taken);
    select_report_free(report);
    hash_cache_free(&t->hashes);
    t->hashes = hash_cache_open(rules->root);
    select_files(rules, add_file, t, report);
    snapshot_sort(t->taken);
}

void snapshot_survey(const select_rules *rules, snapshot *s, select_report *report) {
    AUTO(taker_free) taker t = {.root = rules->root, .taken = s};
    survey(&t, rules, report);
}

static bool read_from_project(void *context, const snapshot_entry *entry, buffer *content,
                              errinfo *err) {
    taker *t = context;
    t->last_read = entry;
    t->is_unreadable = !hashes_read_entry(t->root, entry, content, err);
    return !t->is_unreadable;
}

bool snapshot_take(const select_rules *rules, const char *run_dir, snapshot *s, digest_text *sum,
                   select_report *report, errinfo *err) {
    AUTO(taker_free) taker t = {.root = rules->root, .taken = s};
    errinfo trouble;
    for (int tried = 0; tried < TRIES; tried++) {
        survey(&t, rules, report);
        t.last_read = NULL;
        if (snapshot_store(s, run_dir, read_from_project, &t, sum, &trouble)) {
            hash_cache_save(t.hashes);
            return true;
        }
        if (!t.last_read || (!t.is_unreadable && trouble.system != EAGAIN))
            break;
        const char *path = t.last_read->path;
        strvec_add(strvec_contains(&t.changed_once, path) ? &t.restless : &t.changed_once, path);
    }
    if (err)
        *err = trouble;
    return false;
}

static bool is_in_package(const snapshot *s, const char *path) {
    AUTO_FREE char *marker = str_format("%.*s__init__.py", (int)(path_name(path) - path), path);
    return snapshot_find(s, marker);
}

void snapshot_list_intruders(const snapshot *kept, const snapshot *now, strvec *paths) {
    for (size_t i = 0; i < now->count; i++) {
        const char *path = now->entries[i].path;
        if (!str_ends_with(path, ".py") || snapshot_find(kept, path))
            continue;
        bool is_package = str_ends_with(path, "/__init__.py");
        AUTO_FREE char *name = is_package ? path_parent(path) : str_dup(path);
        AUTO_FREE char *hidden = str_format("%s.py", name);
        if (!snapshot_has_folder(kept, name) &&
            (is_in_package(kept, name) || snapshot_find(kept, hidden)))
            strvec_add(paths, name);
    }
}

void snapshot_list_changed(const snapshot *s, const char *root, strvec *paths) {
    AUTO_HASH_CACHE *hashes = hash_cache_open(root);
    AUTO_CLOSE int root_fd = open(root, O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < s->count; i++) {
        const snapshot_entry *kept = &s->entries[i];
        snapshot_entry now = {.path = kept->path};
        struct stat info;
        bool is_there = fstatat(root_fd, kept->path, &info, AT_SYMLINK_NOFOLLOW) == 0;
        bool is_same = is_there && info.st_size == kept->size &&
                       hash_cache_describe(hashes, &info, &now) && now.mode == kept->mode &&
                       str_equal(now.digest.hex, kept->digest.hex);
        if (!is_same && !(is_there && kind_is_data(kind_of_file(kept->path))))
            strvec_add(paths, kept->path);
    }
}
