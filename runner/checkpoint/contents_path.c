/* The contents of a checkpoint on this host's disks. */
#include "checkpoint/contents.h"
#include "checkpoint/scan.h"
#include "os/file.h"

#include <string.h>

typedef struct {
    const char *root;
    const checkpoint_tree *tree;
} location;

static bool read_member(void *context, size_t member, int64_t offset, void *bytes, size_t count,
                        errinfo *err) {
    const location *at = context;
    AUTO_FREE char *path =
        checkpoint_member_path(at->tree->form, at->root, at->tree->members[member].name);
    AUTO_BUFFER read = {0};
    if (!file_read_range(path, offset, count, &read, err) || read.length < count)
        return false;
    memcpy(bytes, buffer_text(&read), count);
    return true;
}

checkpoint_contents checkpoint_inspect_path(const char *path) {
    AUTO_TREE tree = {0};
    if (!checkpoint_tree_read(path, &tree, NULL))
        return (checkpoint_contents){0};
    return checkpoint_inspect_files(&(checkpoint_files){tree.form, tree.members, tree.member_count,
                                                        read_member, &(location){path, &tree}});
}
