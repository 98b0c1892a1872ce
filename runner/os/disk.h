/* Every change that runner makes to a file system goes through here, so that it is durable in one
 * way and can be made to fail in tests. `path` beside a descriptor is only for messages. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { DISK_PRIVATE = 0600, DISK_SHARED = 0666, DISK_PRIVATE_DIR = 0700, DISK_SHARED_DIR = 0777 };

typedef enum {
    DISK_DURABLE,   /* survives a power cut once the call returns */
    DISK_CACHED,    /* atomic for readers, not synced: for what can be rebuilt */
    DISK_EXCLUSIVE, /* durable, and fails with EEXIST instead of replacing */
} disk_commit_mode;

/* A file being written under a temporary sibling name. {0} is one that was never opened. */
typedef struct {
    int fd;
    char *path;
    char *temporary;
} disk_draft;

bool disk_draft_open(disk_draft *draft, const char *path, mode_t mode, errinfo *err);
bool disk_draft_write(disk_draft *draft, const void *bytes, size_t count, errinfo *err);
/* Gives the file its name. The draft is closed whether or not that works. */
bool disk_draft_commit(disk_draft *draft, disk_commit_mode how, errinfo *err);
/* Removes an uncommitted draft; does nothing to a closed one. */
void disk_draft_discard(disk_draft *draft);
#define AUTO_DRAFT AUTO(disk_draft_discard) disk_draft

/* A whole file through a draft. */
bool disk_write_file(const char *path, const void *bytes, size_t count, mode_t mode,
                     disk_commit_mode how, errinfo *err);

/* open(2) for writing, close-on-exec; -1 on failure. */
int disk_open(const char *path, int flags, mode_t mode, errinfo *err);
/* Creates an empty file, which works on a disk without a free block. */
bool disk_touch(const char *path, errinfo *err);
bool disk_write(int fd, const char *path, const void *bytes, size_t count, errinfo *err);
bool disk_write_at(int fd, const char *path, const void *bytes, size_t count, int64_t offset,
                   errinfo *err);
bool disk_truncate(int fd, const char *path, int64_t size, errinfo *err);
bool disk_sync(int fd, const char *path, errinfo *err);
/* Syncs a file or folder by name. */
bool disk_sync_path(const char *path, errinfo *err);
/* Sends written bytes on their way to the disk, so that a later sync finds little left to do. */
void disk_start_flush(int fd, int64_t offset, int64_t count);
/* Sets blocks aside for later appends without changing the size, where the file system can. */
void disk_reserve(int fd, int64_t offset, int64_t count);

/* Fails with EEXIST if it is there. */
bool disk_make_dir(const char *path, mode_t mode, errinfo *err);
/* With its parents; fine if it is there. */
bool disk_make_dirs(const char *path, mode_t mode, errinfo *err);
/* Durable, and replaces `to`. */
bool disk_rename(const char *from, const char *to, errinfo *err);
/* Gives a file a second name, which must be free. Without hard links it loses the first. */
bool disk_link(const char *from, const char *to, errinfo *err);
/* As disk_rename, but not synced. */
bool disk_rename_cached(const char *from, const char *to, errinfo *err);
/* Gives a file a second name or fails; it never loses the first. Not synced. */
bool disk_share(const char *from, const char *to, bool replace, errinfo *err);
bool disk_symlink(const char *target, const char *path, errinfo *err);
/* A file or an empty folder; fine if it is gone. */
bool disk_remove(const char *path, errinfo *err);
/* With all below it, following no link. */
bool disk_remove_tree(const char *path, errinfo *err);

/* Bytes that this user may still write where path is or would be; -1 if unknown. */
int64_t disk_free_bytes(const char *path);
/* A quota need not show in that figure, so this sets the blocks aside for a moment. False where
 * the file system cannot. */
bool disk_exceeds_quota(const char *dir, int64_t count);
