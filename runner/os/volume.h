/* Whether a folder is on the file system where it was, and answers. Only then may it be taken for
 * empty, or a file in it for gone. os/outage.h says how volumes are named; NULL stands for one
 * that was never recorded, and is always mounted. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#include <stdint.h>

/* The volume where that path is or would be. */
char *volume_of(const char *path);
/* Whether it is a disk of this host, on which an open file stays usable. */
bool volume_is_local(const char *volume);
/* Whether it is that and the root too, and so cannot be away. */
bool volume_is_permanent(const char *volume);
/* Whether the file system of that path makes its inode numbers up, so that a file may have another
 * after a new mount, on another host, or once it has left the cache. */
bool volume_invents_inodes(const char *path);
bool volume_is_mounted(const char *volume);
/* Fails, with the reason, while the folder is away. One that is missing from a mounted volume is
 * not. */
bool volume_check(const char *dir, const char *volume, errinfo *why);
/* The same, but it also makes and removes a file there, which renews a cached listing. A disk that
 * is full or read-only has answered. */
bool volume_probe(const char *dir, const char *volume, errinfo *why);

/* A stretch of work on a folder, whose findings count only if it was never away meanwhile. */
typedef struct {
    const char *dir, *volume; /* borrowed */
    int64_t mount;
    int pin; /* keeps the mount's number from going to a successor */
    uint64_t failures;
} volume_visit;

/* Fails if it is not mounted; else end it. It writes nothing, and sets outage_guard. */
bool volume_visit_begin(volume_visit *visit, const char *dir, const char *volume, errinfo *why);
bool volume_visit_end(volume_visit *visit, errinfo *why);
