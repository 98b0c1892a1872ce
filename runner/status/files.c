#include "status/files.h"

#include "base/str.h"
#include "catalog/survey.h"
#include "history/score_file_test.h"
#include "observe/observe.h"
#include "os/file.h"
#include "os/path.h"

#include <fnmatch.h>

/* Seconds by which a file's time may lag behind the clock. */
enum { TIME_SLACK = 1 };

/* `listed` is a set of paths. */
static void add(run_files *files, json_t *listed, const char *path, int64_t bytes,
                run_file_kind kind) {
    if (json_object_get(listed, path))
        return;
    json_object_set_new_nocheck(listed, path, json_true());
    *ARRAY_ADD(files->items, files->count) = (run_file){str_dup(path), bytes, kind};
}

static void add_checkpoints(run *r, run_files *files, json_t *listed) {
    AUTO_CATALOG found = {0};
    catalog_read_current(r, &found, NULL);
    for (size_t n = 0; n < found.count; n++) {
        const catalog_entry *e = &found.entries[n];
        AUTO_FREE char *location = catalog_location(&found, e);
        AUTO_FREE char *root = path_canonical(location);
        AUTO_TREE tree = {0};
        if (!e->attempt || e->kind == KIND_NONE || !checkpoint_tree_read(root, &tree, NULL))
            continue;
        for (size_t i = 0; i < tree.member_count; i++) {
            AUTO_FREE char *path = checkpoint_member_path(tree.form, root, tree.members[i].name);
            add(files, listed, path, tree.members[i].size, RUN_FILE_CHECKPOINT);
        }
    }
}

static void observe_attempts(const run *r, observation *seen, char **gap) {
    for (size_t i = 0; i < r->state.attempt_count; i++) {
        AUTO_STRVEC logs = {0};
        run_list_logs(r, r->state.attempts[i].number, &logs);
        observe_refresh(seen, r->state.attempts[i].number, &logs);
        if (!*gap && !r->state.attempts[i].unstarted)
            *gap = observe_explain_gap(seen);
    }
}

static bool was_written(const observed_file *file, const struct stat *info) {
    return observed_file_is_written(file) ||
           (file->origin != OBSERVED_MOVED && file_modified(info) >= file->began.time - TIME_SLACK);
}

static bool holds_scores(const char *path, const char *pattern) {
    score_file_kind kind = score_file_test(path);
    return kind == SCORE_FILE_TABLE || kind == SCORE_FILE_EVENTS ||
           (pattern && fnmatch(pattern, path, FNM_PATHNAME) == 0);
}

static int by_path(const void *a, const void *b) {
    return str_compare_natural(((const run_file *)a)->path, ((const run_file *)b)->path);
}

void run_files_gather(run *r, run_files *files) {
    AUTO_JSON *listed = json_object();
    AUTO_OBSERVATION seen = {0};
    AUTO_SETTINGS *resolved = run_resolved_settings(r, NULL);
    AUTO_FREE char *given = resolved ? settings_path(resolved, "score.file") : NULL;
    AUTO_FREE char *pattern = given ? path_canonical(given) : NULL;
    add_checkpoints(r, files, listed);
    observe_attempts(r, &seen, &files->gap);
    for (size_t i = 0; i < seen.file_count; i++) {
        const observed_file *file = &seen.files[i];
        struct stat info;
        if (observed_file_stands(file) && lstat(file->path, &info) == 0 && was_written(file, &info))
            add(files, listed, file->path, info.st_size,
                holds_scores(file->path, pattern) ? RUN_FILE_SCORES : RUN_FILE_OTHER);
    }
    if (files->count)
        qsort(files->items, files->count, sizeof *files->items, by_path);
}

void run_files_free(run_files *files) {
    for (size_t i = 0; i < files->count; i++)
        free(files->items[i].path);
    free(files->items);
    free(files->gap);
    *files = (run_files){0};
}
