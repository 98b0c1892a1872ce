/* The state that mirror_sync.c and mirror_return.c share. */
#pragma once

#include "snapshot/mirror_parts.h"

typedef struct {
    char *path;
    int64_t times[2]; /* of the folder and of its place, when last compared */
} synced_folder;

struct mirror_sync {
    const mirror *m;
    /* By path: the inode that was given that name in the project, or 0 for what is only known. */
    json_t *ledger;
    synced_folder *folders;
    size_t folder_count, next_folder;
    strvec dropped;    /* published, and since removed or renamed by the trainer */
    double dropped_at; /* clock_steady, of the first */
};

/* Whether a trainer's file may take the place of the one at `path`, whose lstat is `there`. */
bool sync_may_replace(const mirror_sync *sync, const char *path, const struct stat *there);
/* Where the trainer has renamed a link back, renames what it led to. */
void sync_follow_moved_links(mirror_sync *sync, const char *dir, const strvec *names);
/* Whether the project has removed a file that was published, as pruning does. */
bool sync_was_withdrawn(const mirror_sync *sync, const char *path, const struct stat *own);
/* Removes from the project what the trainer has removed of its published files. */
void sync_settle_dropped(mirror_sync *sync);
