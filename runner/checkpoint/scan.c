#include "checkpoint/scan.h"

#include "base/str.h"
#include "checkpoint/name_tokens.h"
#include "checkpoint/recognise.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>

typedef struct {
    const char *dir;
    scan_options options;
    checkpoint_listing *listing;
    size_t listed, examined;
} scanner;

/* A subfolder with this many files and no checkpoint holds data. */
enum { DATA_FOLDER_FILES = 1000 };

static bool is_environment(const char *path) {
    AUTO_FREE char *venv = path_join(path, "pyvenv.cfg");
    AUTO_FREE char *conda = path_join(path, "conda-meta");
    return str_is_one_of(path_name(path), WORDS("site-packages", "node_modules", "__pycache__")) ||
           file_exists(venv) || file_exists(conda);
}

static bool is_candidate(const char *name, bool is_folder, const char *pattern) {
    return checkpoint_name_classify(name, is_folder, pattern) != NAME_OTHER ||
           (!is_folder && !pattern && checkpoint_name_is_of_model(name));
}

static bool search(scanner *s, const char *below, int depth, errinfo *err);

static bool descend(scanner *s, const char *name, const char *path, int depth, errinfo *err) {
    checkpoint_listing *listing = s->listing;
    if (depth == SCAN_MAX_DEPTH || is_environment(path) ||
        (s->options.excludes && s->options.excludes(s->options.context, path)))
        return true;
    size_t found = listing->count, listed = s->listed;
    if (!search(s, name, depth + 1, err))
        return false;
    if (listing->count == found && s->listed - listed >= DATA_FOLDER_FILES)
        strvec_add(&listing->data_folders, path);
    return true;
}

static bool visit(scanner *s, const char *name, int depth, errinfo *err) {
    const char *pattern = s->options.pattern;
    if ((!pattern && checkpoint_is_by_product(name)) || checkpoint_name_is_temporary(name))
        return true;
    if (++s->examined > SCAN_MAX_ENTRIES)
        return error_fail(err, "%s holds over %d files: set checkpoint.dir to a folder of its own",
                          s->dir, SCAN_MAX_ENTRIES);
    AUTO_FREE char *path = path_join(s->dir, name);
    struct stat info;
    if (!file_lstat(path, &info))
        return errno == ENOENT || errno == EACCES || error_system(err, "cannot read %s", path);
    if (S_ISLNK(info.st_mode))
        strvec_add(&s->listing->links, name);
    bool is_folder = S_ISDIR(info.st_mode);
    if (!is_folder && !S_ISREG(info.st_mode))
        return true;
    AUTO_TREE tree = {0};
    if (is_candidate(name, is_folder, pattern) && checkpoint_tree_read(path, &tree, NULL) &&
        (!is_folder || pattern || checkpoint_folder_is_one(name, &tree))) {
        *ARRAY_ADD(s->listing->items, s->listing->count) =
            (checkpoint_found){str_dup(name), tree.shape};
        return true;
    }
    return !is_folder || descend(s, name, path, depth, err);
}

static char *name_below(const char *below, const char *last) {
    return str_format("%s%s%s", below, *below ? "/" : "", last);
}

static void visit_set(scanner *s, const char *below, const checkpoint_set *set) {
    AUTO_FREE char *name = name_below(below, set->prefix);
    AUTO_FREE char *path = path_join(s->dir, name);
    AUTO_TREE tree = {0};
    if (checkpoint_name_is_set(name, s->options.pattern) && !file_exists(path) &&
        checkpoint_tree_read_set(path, &set->endings, &tree, NULL))
        *ARRAY_ADD(s->listing->items, s->listing->count) =
            (checkpoint_found){TAKE(name), tree.shape};
}

/* A pattern such as "ckpt-*" matches the files of a set too, even before its index is there. */
static bool belongs_to_set(const scanner *s, const char *name, const checkpoint_sets *sets) {
    AUTO_FREE char *prefix = checkpoint_set_prefix(name);
    return prefix && checkpoint_name_is_set(prefix, s->options.pattern) &&
           (checkpoint_set_is_shard(name) || checkpoint_sets_find(sets, path_name(prefix)));
}

static bool search(scanner *s, const char *below, int depth, errinfo *err) {
    AUTO_FREE char *dir = *below ? path_join(s->dir, below) : str_dup(s->dir);
    AUTO_STRVEC names = {0};
    errinfo trouble;
    if (!file_list(dir, &names, &trouble)) {
        errno = trouble.system;
        return errno == ENOENT || (depth > 0 && errno == EACCES) ||
               error_system(err, "cannot list %s", dir);
    }
    strvec_add(&s->listing->folders, dir);
    s->listed += names.count;
    AUTO_SETS sets = checkpoint_sets_among(&names);
    for (size_t i = 0; i < sets.count; i++)
        visit_set(s, below, &sets.items[i]);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *name = name_below(below, names.items[i]);
        if (!belongs_to_set(s, name, &sets) && !visit(s, name, depth, err))
            return false;
    }
    return true;
}

bool checkpoint_scan(const char *dir, const scan_options *options, checkpoint_listing *listing,
                     errinfo *err) {
    *listing = (checkpoint_listing){0};
    return search(&(scanner){dir, *options, .listing = listing}, "", 0, err);
}

void checkpoint_listing_free(checkpoint_listing *listing) {
    for (size_t i = 0; i < listing->count; i++)
        free(listing->items[i].name);
    free(listing->items);
    strvec_free(&listing->folders);
    strvec_free(&listing->links);
    strvec_free(&listing->data_folders);
    *listing = (checkpoint_listing){0};
}
