/* Tells a file system that is away from one that lacks a file. os/file.h and os/disk.h report every
 * failure here, so code that drops an error on its way still cannot mistake it for an answer: as
 * with ferror, whoever is about to act compares outage_count with what it was before the reading.
 *
 * A volume is named "TYPE MOUNTPOINT". Device and inode numbers play no part, as a mount can come
 * back with others. os/volume.h builds on this file. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>

/* Whether that errno says that the file system did not answer. */
bool outage_is_cause(int error);
/* From now on, a file below `dir` that is missing while that volume is not mounted fails with
 * ENOMEDIUM instead of ENOENT, and so no folder is made in its place. Children inherit this. */
void outage_guard(const char *dir, const char *volume);
/* For after a call on `path` has failed. It changes errno only as outage_guard says. */
void outage_note(const char *path);
/* outage_note, and then error_system. */
#define outage_error(err, path, ...) (outage_note(path), error_system(err, __VA_ARGS__))
/* How many of this process's calls have failed by an outage, and the errno of the last. */
uint64_t outage_count(void);
int outage_last_error(void);
/* Puts the count back to what it was, for calls that have succeeded on another try. */
void outage_make_good(uint64_t count);
/* For a worker: once a call has failed by an outage, every change to disk fails too, so that none
 * rests on a file that only seemed to be missing. */
void outage_halt_changes(void);
/* For os/disk.h. False with errno set. */
bool outage_allows_changes(void);

/* The volume that holds a canonical path now; NULL without /proc. */
char *outage_volume_at(const char *path);
/* The kernel's number for the mount of that volume; -1 if it is not mounted. */
int64_t outage_mount_id(const char *volume);
