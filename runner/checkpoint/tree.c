/* One checkpoint on disk: its files, its stamp and its verdict. */
#include "base/str.h"
#include "checkpoint/move.h"
#include "checkpoint/scan.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/outage.h"
#include "os/path.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

/* FNV-1a. */
static uint64_t mix(uint64_t hash, unsigned char byte) {
    return (hash ^ byte) * 0x100000001b3;
}

static uint64_t hash_of(const char *text) {
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++)
        hash = mix(hash, (unsigned char)*text);
    return hash;
}

/* A sum, so that the order of a listing does not matter. */
static void add_to_stamp(int64_t *stamp, uint64_t hash) {
    *stamp = (int64_t)(((uint64_t)*stamp + hash) & INT64_MAX);
}

static void add_extra(checkpoint_tree *tree, const char *name, const char *path) {
    AUTO_FREE char *target = file_read_link(path);
    AUTO_FREE char *both = str_format("%s//%s", name, target ? target : "");
    strvec_add(&tree->extras, name);
    add_to_stamp(&tree->shape.extras, hash_of(both));
}

/* As file_stat; and a link or a special file is noted. */
static bool examine(checkpoint_tree *tree, const char *name, const char *path, struct stat *info) {
    if (!file_lstat(path, info))
        return false;
    if (S_ISREG(info->st_mode) || S_ISDIR(info->st_mode))
        return true;
    add_extra(tree, name, path);
    return file_stat(path, info);
}

static void add_file(checkpoint_tree *tree, const char *name, const struct stat *info) {
    checkpoint_shape *shape = &tree->shape;
    *ARRAY_ADD(tree->members, tree->member_count) =
        (checkpoint_member){str_dup(name), info->st_size};
    int64_t facts[] = {info->st_size, info->st_mtim.tv_sec, info->st_mtim.tv_nsec};
    uint64_t hash = hash_of(name);
    for (size_t i = 0; i < sizeof facts; i++)
        hash = mix(hash, (unsigned char)((uint64_t)facts[i / 8] >> (i % 8 * 8)));
    add_to_stamp(&shape->stamp, hash);
    shape->size += info->st_size;
    shape->members++;
    shape->modified = fmax(shape->modified, file_modified(info));
}

static bool add_members(const char *root, const char *below, int depth, checkpoint_tree *tree,
                        errinfo *err) {
    AUTO_FREE char *dir = path_join(root, below);
    AUTO_STRVEC names = {0};
    if (!file_list(dir, &names, err))
        return false;
    if (depth > SCAN_MAX_DEPTH || tree->member_count + names.count > SCAN_MAX_ENTRIES)
        return error_fail(err, "%s is over the limit of %d files or %d levels", root,
                          SCAN_MAX_ENTRIES, SCAN_MAX_DEPTH);
    if (names.count == 0 && *below)
        add_extra(tree, below, dir);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *name = str_format("%s%s%s", below, *below ? "/" : "", names.items[i]);
        AUTO_FREE char *path = path_join(root, name);
        struct stat info;
        if (file_lstat(path, &info) && S_ISDIR(info.st_mode)) {
            if (!add_members(root, name, depth + 1, tree, err))
                return false;
        } else if (examine(tree, name, path, &info) && S_ISREG(info.st_mode)) {
            add_file(tree, name, &info);
        }
    }
    return true;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const checkpoint_member *)a)->name, ((const checkpoint_member *)b)->name);
}

bool checkpoint_tree_read_set(const char *prefix, const strvec *endings, checkpoint_tree *tree,
                              errinfo *err) {
    *tree = (checkpoint_tree){.form = FORM_SET};
    for (size_t i = 0; i < endings->count; i++) {
        AUTO_FREE char *path = checkpoint_member_path(FORM_SET, prefix, endings->items[i]);
        struct stat info;
        if (!examine(tree, endings->items[i], path, &info))
            return error_system(err, "cannot read %s", path);
        if (!S_ISREG(info.st_mode))
            return error_fail(err, "cannot read %s: it is not a file", path);
        add_file(tree, endings->items[i], &info);
    }
    return true;
}

bool checkpoint_tree_read(const char *path, checkpoint_tree *tree, errinfo *err) {
    AUTO_STRVEC endings = {0};
    checkpoint_endings(path, &endings);
    if (endings.count > 1)
        return checkpoint_tree_read_set(path, &endings, tree, err);
    struct stat info;
    *tree = (checkpoint_tree){.form = FORM_FILE};
    if (!examine(tree, "", path, &info))
        return error_system(err, "cannot read %s", path);
    if (S_ISREG(info.st_mode)) {
        add_file(tree, "", &info);
        return true;
    }
    tree->form = FORM_FOLDER;
    tree->shape.is_folder = true;
    if (!add_members(path, "", 0, tree, err))
        return false;
    if (tree->member_count)
        qsort(tree->members, tree->member_count, sizeof *tree->members, by_name);
    else
        tree->shape.modified = file_modified(&info);
    return true;
}

void checkpoint_tree_free(checkpoint_tree *tree) {
    for (size_t i = 0; i < tree->member_count; i++)
        free(tree->members[i].name);
    free(tree->members);
    strvec_free(&tree->extras);
    *tree = (checkpoint_tree){0};
}

void checkpoint_list_files(const char *root, strvec *paths) {
    AUTO_TREE tree = {0};
    checkpoint_tree_read(root, &tree, NULL);
    for (size_t i = 0; i < tree.member_count; i++)
        strvec_adopt(paths, checkpoint_member_path(tree.form, root, tree.members[i].name));
}

bool checkpoint_is_unchanged(const char *path, int64_t stamp) {
    AUTO_TREE tree = {0};
    return checkpoint_tree_read(path, &tree, NULL) && tree.shape.stamp == stamp;
}

typedef struct {
    const char *root;
    const checkpoint_tree *tree;
    size_t member; /* the one that is open */
    int fd;
    double deadline;
} tree_reader;

static bool read_member(void *context, size_t member, int64_t offset, void *bytes, size_t count,
                        errinfo *err) {
    tree_reader *reader = context;
    const checkpoint_tree *tree = reader->tree;
    AUTO_FREE char *path =
        checkpoint_member_path(tree->form, reader->root, tree->members[member].name);
    if (offset > 0 && reader->deadline > 0 && str_ends_with(path, ".gz") &&
        clock_steady() > reader->deadline)
        return error_fail(err, "cannot read all of it in the time allowed");
    if (reader->fd < 0 || reader->member != member) {
        file_close(&reader->fd);
        reader->member = member;
        if ((reader->fd = file_open(path, err)) < 0)
            return false;
    }
    for (size_t done = 0; done < count;) {
        ssize_t got = pread(reader->fd, (char *)bytes + done, count - done, offset + (off_t)done);
        if (got == 0)
            return error_fail(err, "%s shrank while it was being read", path);
        if (got < 0 && errno != EINTR)
            return outage_error(err, path, "cannot read %s", path);
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

checkpoint_check checkpoint_verify_path(const char *path, double deadline) {
    AUTO_TREE tree = {0};
    errinfo trouble;
    checkpoint_check check = {.verdict = VERDICT_UNREADABLE};
    tree_reader reader = {.root = path, .tree = &tree, .fd = -1, .deadline = deadline};
    if (!checkpoint_tree_read(path, &tree, &trouble))
        STR_COPY(check.reason, trouble.text);
    else
        check = checkpoint_verify_files(
            path,
            &(checkpoint_files){tree.form, tree.members, tree.member_count, read_member, &reader});
    file_close(&reader.fd);
    return check;
}
