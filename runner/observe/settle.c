/* Some renames leave no record: safetensors asks the kernel directly. And a rank's record of a
 * write can arrive after another node's record of renaming the folder. So a file that is not where
 * the records put it is looked for by its inode. */
#include "base/str.h"
#include "observe/internal.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/outage.h"
#include "os/path.h"
#include "os/volume.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A temporary file is looked at until it has lain still for this many seconds. */
enum { PATIENCE = 3600, MOST_UNSETTLED = 256 };
/* For this long, another node's file may not show here. */
enum { NETWORK_DELAY = 90 };
/* In a larger folder the listing's inodes are trusted, which some file systems make up. */
enum { MOST_STATS = 1000 };

/* File systems give a removed file's inode to the next one, but that is born later. */
bool observed_file_is_at(const observed_file *file, const char *path) {
    struct statx info;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &info) != 0) {
        outage_note(path);
        return false;
    }
    if (info.stx_ino != file->inode)
        return false;
    int64_t seconds = file->stamp / 1000000000;
    return !(info.stx_mask & STATX_BTIME) || info.stx_btime.tv_sec < seconds ||
           (info.stx_btime.tv_sec == seconds && info.stx_btime.tv_nsec <= file->stamp % 1000000000);
}

static bool may_be_at(const observed_file *file, const char *path) {
    return observed_file_is_at(file, path) || (file_exists(path) && volume_invents_inodes(path));
}

bool observed_file_surely_stands(const observed_file *file) {
    return !file->removed && observed_file_is_at(file, file->path);
}

bool observed_file_stands(const observed_file *file) {
    return !file->removed && may_be_at(file, file->path);
}

/* A later file that got the same inode, or a hard link; or any file, if the number is made up. */
static bool is_another(const observation *seen, const observed_file *file, const char *found) {
    const observed_file *holder = observe_find(seen, found);
    if (holder && holder->began.order >= file->began.order)
        return holder->inode == file->inode || volume_invents_inodes(found);
    struct stat info;
    return file_lstat(found, &info) && info.st_ctim.tv_sec < file->stamp / 1000000000 &&
           volume_invents_inodes(found);
}

static json_t *list_inodes(const char *folder) {
    json_t *names = json_object();
    DIR *dir = opendir(folder);
    size_t count = 0;
    for (const struct dirent *entry; dir && (entry = readdir(dir)); count++) {
        struct stat info = {.st_ino = entry->d_ino};
        if (count < MOST_STATS)
            fstatat(dirfd(dir), entry->d_name, &info, AT_SYMLINK_NOFOLLOW);
        AUTO_FREE char *inode = str_format("%" PRIu64, (uint64_t)info.st_ino);
        jsonx_set_text(names, inode, entry->d_name);
    }
    if (dir)
        closedir(dir);
    return names;
}

/* Looks at `path`, and then beside it. `listings` keeps each folder from being read twice. */
static char *find_near(const observed_file *file, const char *path, json_t *listings) {
    if (may_be_at(file, path))
        return str_dup(path);
    AUTO_FREE char *folder = path_parent(path);
    if (!json_object_get(listings, folder))
        json_object_set_new_nocheck(listings, folder, list_inodes(folder));
    AUTO_FREE char *inode = str_format("%" PRIu64, file->inode);
    AUTO_FREE char *name = jsonx_dup_text(json_object_get(listings, folder), inode);
    AUTO_FREE char *found = name ? path_join(folder, name) : NULL;
    return found && observed_file_is_at(file, found) ? TAKE(found) : NULL;
}

static char *find_file(const observe_state *state, const observed_file *file, json_t *listings) {
    char *found = find_near(file, file->path, listings);
    for (size_t i = 0; !found && i < state->move_count && i < REMEMBERED_MOVES; i++) {
        const char *below = path_below(file->path, state->moves[i].from);
        AUTO_FREE char *moved = str_is_empty(below) ? NULL : path_join(state->moves[i].to, below);
        found = moved ? find_near(file, moved, listings) : NULL;
    }
    return found;
}

static bool is_temporary(const observed_file *file) {
    const char *name = path_name(file->path);
    return name[0] == '.' || strcasestr(name, "tmp") || strcasestr(name, "temp") ||
           strcasestr(name, "part");
}

/* Returns whether to look at it again. */
static bool settle(observation *seen, size_t index, json_t *listings) {
    const observed_file *file = &seen->files[index];
    if (file->removed || !observed_file_is_written(file))
        return false;
    AUTO_FREE char *found = find_file(seen->state, file, listings);
    if (found && !str_equal(found, file->path)) {
        if (is_another(seen, file, found))
            observed_tree_remove(seen, index);
        else
            observed_tree_rename(seen, index, found);
        return false;
    }
    struct stat info;
    if (!found || lstat(found, &info) != 0)
        return clock_now() - file->touched.time < NETWORK_DELAY;
    return is_temporary(file) && clock_now() - file_modified(&info) < PATIENCE;
}

void observe_settle(observation *seen) {
    observe_state *state = seen->state;
    AUTO_JSON *listings = json_object();
    AUTO_FREE size_t *indexes = TAKE(state->unsettled);
    size_t count = state->unsettled_count;
    size_t first_kept = count;
    /* The newest first: of files that had one inode in turn, only that can still be there. */
    for (size_t i = count; i-- > 0;)
        if (settle(seen, indexes[i], listings) && count - first_kept < MOST_UNSETTLED)
            indexes[--first_kept] = indexes[i];
    state->unsettled_count = 0;
    for (size_t i = first_kept; i < count; i++)
        *ARRAY_ADD(state->unsettled, state->unsettled_count) = indexes[i];
}
