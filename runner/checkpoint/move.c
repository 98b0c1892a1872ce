#include "checkpoint/move.h"

#include "base/str.h"
#include "checkpoint/set.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>

#define LIST_KEY "model_checkpoint_path: "
enum { LIST_LIMIT = 16 << 20 };

void checkpoint_endings(const char *path, strvec *endings) {
    if (file_exists(path)) {
        strvec_add(endings, "");
        return;
    }
    AUTO_FREE char *index = checkpoint_member_path(FORM_SET, path, CHECKPOINT_SET_INDEX);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_STRVEC names = {0};
    if (!file_exists(index) || !file_list(parent, &names, NULL))
        return;
    AUTO_SETS sets = checkpoint_sets_among(&names);
    const checkpoint_set *set = checkpoint_sets_find(&sets, path_name(path));
    if (set)
        strvec_extend(endings, &set->endings);
}

bool checkpoint_exists(const char *path) {
    AUTO_STRVEC endings = {0};
    checkpoint_endings(path, &endings);
    return endings.count > 0;
}

bool checkpoint_is_set(const char *path) {
    return !file_exists(path) && checkpoint_exists(path);
}

static bool remove_files(const char *prefix, const strvec *endings, errinfo *err) {
    AUTO_FREE char *index = checkpoint_member_path(FORM_SET, prefix, CHECKPOINT_SET_INDEX);
    bool ok = disk_remove(index, err);
    for (size_t i = 0; ok && i < endings->count; i++) {
        AUTO_FREE char *path = checkpoint_member_path(FORM_SET, prefix, endings->items[i]);
        ok = disk_remove(path, err);
    }
    return ok;
}

bool checkpoint_remove(const char *path, errinfo *err) {
    if (!checkpoint_is_set(path))
        return disk_remove_tree(path, err);
    AUTO_STRVEC endings = {0};
    checkpoint_endings(path, &endings);
    return remove_files(path, &endings, err);
}

/* What an earlier move leaves if it is cut short after its last link. */
static bool shares_index(const char *one, const char *other) {
    AUTO_FREE char *first = checkpoint_member_path(FORM_SET, one, CHECKPOINT_SET_INDEX);
    AUTO_FREE char *second = checkpoint_member_path(FORM_SET, other, CHECKPOINT_SET_INDEX);
    struct stat a, b;
    return lstat(first, &a) == 0 && lstat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static bool add_name(const char *from, const char *to, const char *ending, errinfo *err) {
    AUTO_FREE char *old_name = checkpoint_member_path(FORM_SET, from, ending);
    AUTO_FREE char *new_name = checkpoint_member_path(FORM_SET, to, ending);
    return disk_link(old_name, new_name, err);
}

/* The index arrives last and leaves first. */
static bool move_set(const char *from, const char *to, const char *parent, errinfo *err) {
    AUTO_STRVEC endings = {0};
    checkpoint_endings(from, &endings);
    bool ok = remove_files(to, &endings, err);
    for (size_t i = 0; ok && i < endings.count; i++)
        ok = str_equal(endings.items[i], CHECKPOINT_SET_INDEX) ||
             add_name(from, to, endings.items[i], err);
    return ok && add_name(from, to, CHECKPOINT_SET_INDEX, err) && disk_sync_path(parent, err) &&
           remove_files(from, &endings, err);
}

bool checkpoint_move(const char *from, const char *to, errinfo *err) {
    AUTO_FREE char *parent = path_parent(to);
    bool moves_set = checkpoint_is_set(from);
    if (checkpoint_exists(to) && !(moves_set && shares_index(from, to)))
        return error_fail(err, "cannot move %s: %s is in the way", from, to);
    return disk_make_dirs(parent, DISK_SHARED_DIR, err) &&
           (moves_set ? move_set(from, to, parent, err) : disk_rename(from, to, err));
}

static char *list_beside(const char *path) {
    AUTO_FREE char *parent = path_parent(path);
    return path_join(parent, "checkpoint");
}

/* In the text form of protocol buffers, with TensorFlow's escapes. */
static char *line_naming(const char *name) {
    buffer line = {0};
    buffer_add_text(&line, LIST_KEY "\"");
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        if (*c < ' ' || *c > '~')
            buffer_addf(&line, "\\%03o", *c);
        else
            buffer_addf(&line, "%s%c", strchr("\"'\\", *c) ? "\\" : "", *c);
    buffer_add_text(&line, "\"\n");
    return buffer_take(&line);
}

bool checkpoint_list_point_at(const char *path, bool *changed, errinfo *err) {
    AUTO_FREE char *list = list_beside(path);
    AUTO_FREE char *relative = line_naming(path_name(path));
    AUTO_FREE char *absolute = line_naming(path);
    AUTO_BUFFER content = {0};
    bool has_list = checkpoint_is_set(path) && file_read(list, LIST_LIMIT, &content, NULL);
    const char *text = buffer_text(&content);
    const char *line_end = strchr(text, '\n');
    *changed = has_list && line_end && str_starts_with(text, LIST_KEY) &&
               !str_starts_with(text, relative) && !str_starts_with(text, absolute);
    if (!*changed)
        return true;
    AUTO_FREE char *mended = str_format("%s%s", relative, line_end + 1);
    return disk_write_file(list, mended, strlen(mended), DISK_SHARED, DISK_DURABLE, err);
}

bool checkpoint_list_fetch(const char *path, const char *from, errinfo *err) {
    AUTO_FREE char *list = list_beside(from);
    AUTO_FREE char *moved = list_beside(path);
    return !checkpoint_is_set(path) || !file_exists(list) || file_is_dir(list) ||
           disk_rename(list, moved, err);
}
