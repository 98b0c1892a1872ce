#include "checkpoint/scan.h"

#include "base/str.h"
#include "checkpoint/names.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>

typedef struct {
    const char *dir;
    scan_options options;
    checkpoint_listing *listing;
    checkpoint_listing possible; /* what counts if nothing else does */
    size_t entries;
} scanner;

static bool is_by_product(const char *name) {
    static const char *const extensions[] = {".png",  ".jpg",  ".jpeg", ".gif", ".svg",
                                             ".pdf",  ".log",  ".csv",  ".wav", ".mp4",
                                             ".html", ".yaml", NULL};
    return str_is_one_of(strrchr(name, '.'), extensions) || strstr(name, "tfevents");
}

/* A folder's name can mislead: "42" may be a seed's, with checkpoints in it, and "epoch_3" may
 * hold that epoch's sample images. */
static bool is_one_checkpoint(const char *name, const checkpoint_tree *tree) {
    bool is_bare_number = char_is_digit(*path_name(name));
    size_t by_products = 0;
    for (size_t i = 0; i < tree->member_count; i++) {
        const char *member = tree->members[i].name;
        by_products += is_by_product(member);
        if (is_bare_number &&
            (str_starts_with(member, "checkpoint-") || str_starts_with(member, "checkpoints/")))
            return false;
        if (is_bare_number && checkpoint_name_classify(member, false, NULL) == NAME_CHECKPOINT &&
            checkpoint_name_numbers(member).counts && !strstr(member, "-of-0") &&
            !strstr(member, "rng_state"))
            return false;
    }
    return by_products < tree->member_count || (by_products == 0 && !is_bare_number);
}

static bool search(scanner *s, const char *below, int depth, errinfo *err);

static bool visit(scanner *s, const char *name, int depth, errinfo *err) {
    AUTO_FREE char *path = path_join(s->dir, name);
    struct stat info;
    if (checkpoint_name_is_temporary(name) || lstat(path, &info) != 0)
        return true;
    if (S_ISLNK(info.st_mode))
        strvec_add(&s->listing->links, name);
    bool is_folder = S_ISDIR(info.st_mode);
    if (!is_folder && !S_ISREG(info.st_mode))
        return true;
    checkpoint_name_kind kind = checkpoint_name_classify(name, is_folder, s->options.pattern);
    AUTO_TREE tree = {0};
    if (kind != NAME_OTHER && checkpoint_tree_read(path, &tree, NULL) &&
        (!is_folder || s->options.pattern || is_one_checkpoint(name, &tree))) {
        checkpoint_listing *into = kind == NAME_CHECKPOINT ? s->listing : &s->possible;
        *ARRAY_ADD(into->items, into->count) = (checkpoint_found){str_dup(name), tree.shape};
        return true;
    }
    if (!is_folder || depth == SCAN_MAX_DEPTH ||
        (s->options.excludes && s->options.excludes(s->options.context, path)))
        return true;
    return search(s, name, depth + 1, err);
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
    if ((s->entries += names.count) > SCAN_MAX_ENTRIES)
        return error_fail(err, "%s holds over %d files: set checkpoint.dir to a folder of its own",
                          s->dir, SCAN_MAX_ENTRIES);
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

static void sort_listing(checkpoint_listing *listing) {
    AUTO_FREE checkpoint_rank *ranks = mem_alloc(listing->count + 1, sizeof *ranks);
    checkpoint_found *sorted = mem_alloc(listing->count + 1, sizeof *sorted);
    for (size_t i = 0; i < listing->count; i++)
        ranks[i] = (checkpoint_rank){listing->items[i].name, listing->items[i].shape.modified, i};
    checkpoint_sort(ranks, listing->count);
    for (size_t i = 0; i < listing->count; i++)
        sorted[i] = listing->items[ranks[i].index];
    free(listing->items);
    listing->items = sorted;
}

bool checkpoint_scan(const char *dir, const scan_options *options, checkpoint_listing *listing,
                     errinfo *err) {
    *listing = (checkpoint_listing){0};
    scanner s = {dir, *options, .listing = listing};
    bool ok = search(&s, "", 0, err);
    if (listing->count == 0) {
        listing->items = TAKE(s.possible.items);
        listing->count = s.possible.count;
        s.possible.count = 0;
    }
    checkpoint_listing_free(&s.possible);
    sort_listing(listing);
    return ok;
}

void checkpoint_listing_free(checkpoint_listing *listing) {
    for (size_t i = 0; i < listing->count; i++)
        free(listing->items[i].name);
    free(listing->items);
    strvec_free(&listing->folders);
    strvec_free(&listing->links);
    *listing = (checkpoint_listing){0};
}
