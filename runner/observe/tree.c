/* Replays the records over a tree of names. */
#include "base/str.h"
#include "observe/internal.h"
#include "os/path.h"

#include <string.h>

/* In a folder that the trainer made. No file has this name. */
#define MADE "/"
/* How far back a file is looked for by its inode. */
enum { RECENT_FILES = 256 };

/* The folder that holds path's last name. */
static json_t *folder_of(const observation *seen, const char *path, bool make) {
    json_t *folder = seen->state ? seen->state->tree : NULL;
    AUTO_FREE char *names = str_dup(path + (path[0] == '/'));
    for (char *name = names, *slash; folder && (slash = strchr(name, '/')); name = slash + 1) {
        *slash = '\0';
        json_t *inner = json_object_get(folder, name);
        if (!json_is_object(inner) && make) {
            if (inner)
                seen->files[json_integer_value(inner)].removed = true;
            inner = json_object();
            json_object_set_new_nocheck(folder, name, inner);
        }
        folder = inner;
    }
    return folder;
}

static json_t *node_at(const observation *seen, const char *path) {
    return json_object_get(folder_of(seen, path, false), path_name(path));
}

static observed_file *file_of(const observation *seen, const json_t *node) {
    return json_is_integer(node) ? seen->files + json_integer_value(node) : NULL;
}

const observed_file *observe_find(const observation *seen, const char *path) {
    return file_of(seen, node_at(seen, path));
}

bool observe_made_folder(const observation *seen, const char *path) {
    return json_object_get(node_at(seen, path), MADE) != NULL;
}

static void note_change(observation *seen, observed_file *file) {
    if (file->listed != seen->state->refreshes)
        *ARRAY_ADD(seen->changed, seen->changed_count) = (size_t)(file - seen->files);
    file->listed = seen->state->refreshes;
}

/* Tells the files at and below a node where they are now; NULL for nowhere. */
static void relocate(observation *seen, json_t *node, const char *path) {
    observed_file *file = file_of(seen, node);
    if (file) {
        file->removed = !path;
        if (path && !str_equal(path, file->path)) {
            free(file->former_path);
            file->former_path = file->path;
            file->path = str_dup(path);
        }
        note_change(seen, file);
    }
    const char *name;
    json_t *inner;
    json_object_foreach(node, name, inner) {
        AUTO_FREE char *below = path ? path_join(path, name) : NULL;
        relocate(seen, inner, below);
    }
}

static json_t *detach(observation *seen, const char *path) {
    json_t *folder = folder_of(seen, path, false);
    json_t *node = json_incref(json_object_get(folder, path_name(path)));
    json_object_del(folder, path_name(path));
    return node;
}

static void remove_at(observation *seen, const char *path) {
    AUTO_JSON *node = detach(seen, path);
    relocate(seen, node, NULL);
}

static void attach(observation *seen, json_t *node, const char *path) {
    remove_at(seen, path);
    json_object_set_nocheck(folder_of(seen, path, true), path_name(path), node);
    relocate(seen, node, path);
}

void observed_tree_remove(observation *seen, size_t index) {
    observed_file *file = &seen->files[index];
    if (observe_find(seen, file->path) == file)
        json_decref(detach(seen, file->path));
    file->removed = true;
    note_change(seen, file);
}

void observed_tree_rename(observation *seen, size_t index, const char *path) {
    AUTO_JSON *node = json_integer((json_int_t)index);
    observed_tree_remove(seen, index);
    attach(seen, node, path);
}

static observed_file *add_file(observation *seen, const char *path, const observer_record *record,
                               observed_origin origin) {
    AUTO_JSON *node = json_integer((json_int_t)seen->file_count);
    observed_file *file = ARRAY_ADD(seen->files, seen->file_count);
    *file = (observed_file){.path = str_dup(path),
                            .origin = origin,
                            .inode = record->inode,
                            .stamp = record->stamp,
                            .began = record->at,
                            .touched = record->at};
    attach(seen, node, path);
    return file;
}

static void apply_open(observation *seen, const observer_record *record, observed_origin origin) {
    observed_file *file = file_of(seen, node_at(seen, record->path));
    if (!file || file->inode != record->inode) {
        file = add_file(seen, record->path, record, origin);
        *ARRAY_ADD(seen->state->unsettled, seen->state->unsettled_count) = seen->file_count - 1;
    }
    if (origin == OBSERVED_CREATED || origin == OBSERVED_TRUNCATED) {
        file->origin = file->origin == OBSERVED_CREATED ? OBSERVED_CREATED : origin;
        file->began_before =
            file->began.order == record->at.order ? (observed_moment){0} : file->began;
        file->began = record->at;
        file->stamp = record->stamp;
        if (seen->on_write)
            seen->on_write(seen->context, (size_t)(file - seen->files));
    }
    file->was_appended_to |= origin == OBSERVED_APPENDED;
    file->touched = record->at;
    note_change(seen, file);
}

/* The file that a rename or a link starts from, which may have got that name without a record. */
static observed_file *find_source(observation *seen, const observer_record *record) {
    observed_file *named = file_of(seen, node_at(seen, record->path));
    if (!seen->files || (named && (named->inode == record->inode || !record->inode)))
        return named;
    const observe_state *state = seen->state;
    AUTO_FREE char *folder = path_parent(record->path);
    for (size_t back = 1; back <= state->unsettled_count && back <= RECENT_FILES; back++) {
        size_t index = state->unsettled[state->unsettled_count - back];
        observed_file *file = &seen->files[index];
        if (!file->removed && file->inode == record->inode && path_below(file->path, folder)) {
            observed_tree_rename(seen, index, record->path);
            return file;
        }
    }
    return NULL;
}

static void remember_move(observe_state *state, const observer_record *record) {
    folder_move *move = &state->moves[state->move_count++ % REMEMBERED_MOVES];
    str_replace(&move->from, record->path);
    str_replace(&move->to, record->second);
    move->at = record->at;
}

/* A record can arrive after the file was found under its new name on disk. */
static bool confirm_rename(observation *seen, const observer_record *record) {
    observed_file *file = file_of(seen, node_at(seen, record->second));
    const observed_file *named = file_of(seen, node_at(seen, record->path));
    if (record->kind == RECORD_EXCHANGED || !file || file->inode != record->inode ||
        !str_equal(file->former_path, record->path) || (named && named->inode == record->inode))
        return false;
    file->touched = record->at;
    note_change(seen, file);
    return true;
}

static void apply_rename(observation *seen, const observer_record *record) {
    if (confirm_rename(seen, record))
        return;
    bool is_folder = json_is_object(node_at(seen, record->path));
    observed_file *file = is_folder ? NULL : find_source(seen, record);
    AUTO_JSON *node = detach(seen, record->path);
    AUTO_JSON *other = record->kind == RECORD_EXCHANGED ? detach(seen, record->second) : NULL;
    if (other)
        attach(seen, other, record->path);
    const observed_file *replaced = file_of(seen, node_at(seen, record->second));
    if (file && replaced)
        file->began_before = replaced->began;
    if (file)
        file->touched = record->at;
    else
        remember_move(seen->state, record);
    if (is_folder || file) {
        attach(seen, node, record->second);
        return;
    }
    relocate(seen, node, NULL);
    add_file(seen, record->second, record, OBSERVED_MOVED)->former_path = str_dup(record->path);
}

static void apply_link(observation *seen, const observer_record *record) {
    const observed_file *found = find_source(seen, record);
    observed_file source = found ? *found : (observed_file){.origin = OBSERVED_MOVED};
    observed_file *file = add_file(seen, record->second, record, source.origin);
    file->former_path = str_dup(record->path);
    file->is_symlink = source.is_symlink;
    if (source.path)
        file->began = source.began;
}

static void apply_folder(observation *seen, const observer_record *record) {
    AUTO_FREE char *inside = path_join(record->path, "name");
    json_object_set_new_nocheck(folder_of(seen, inside, true), MADE, json_true());
}

void observed_tree_apply(observation *seen, const observer_record *record) {
    switch (record->kind) {
    case RECORD_CREATED:
        apply_open(seen, record, OBSERVED_CREATED);
        break;
    case RECORD_TRUNCATED:
        apply_open(seen, record, OBSERVED_TRUNCATED);
        break;
    case RECORD_APPENDED:
        apply_open(seen, record, OBSERVED_APPENDED);
        break;
    case RECORD_MODIFIED:
        apply_open(seen, record, OBSERVED_MODIFIED);
        break;
    case RECORD_SYMLINK:
        add_file(seen, record->path, record, OBSERVED_CREATED)->is_symlink = true;
        break;
    case RECORD_FOLDER:
        apply_folder(seen, record);
        break;
    case RECORD_REMOVED:
        remove_at(seen, record->path);
        break;
    case RECORD_RENAMED:
    case RECORD_EXCHANGED:
        apply_rename(seen, record);
        break;
    case RECORD_LINKED:
        apply_link(seen, record);
        break;
    default:
        break;
    }
}
