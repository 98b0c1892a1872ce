/* A copy that is not whole yet. For the target NAME it grows in ".NAME.part", and ".NAME.resume"
 * says which version of the source it is, how far it has come and what those bytes' CRC is. */
#pragma once

#include "pull/inventory.h"

/* {0} is closed. */
typedef struct {
    char *holder; /* ".NAME.part" */
    char *path;   /* the root of the content: that, or for a set a prefix in it */
    char *record_path;
    int record; /* locked while this is open */
    const inventory *content;
    int64_t kept; /* bytes of the content that are in place */
    bool keeps_crc;
    uint32_t crc;
    /* The file that is being filled. */
    size_t entry;
    int64_t entry_start;
    int fd;
    int64_t flushed; /* offset in that file */
} partial;

/* Takes up an earlier copy if it is of this very content and undamaged. Fails if another pull is at
 * work on the same target. A caller that checks the whole by a digest can spare the CRC. The
 * inventory is borrowed. */
bool partial_open(partial *p, const char *target, const inventory *content, bool keeps_crc,
                  errinfo *err);
/* Adds the next bytes of the content. They never span two files. */
bool partial_append(partial *p, const void *bytes, size_t count, errinfo *err);
/* Once all bytes are in: gives the files their times and makes them durable. */
bool partial_complete(partial *p, errinfo *err);
/* Gives the content at `path` the target's name, in place of what has it. A folder keeps the names
 * that the content lacks. */
bool partial_install(const char *path, const char *target, errinfo *err);
/* Whether that was cut short, so that some of those are still out of sight. */
bool partial_is_unfinished(const char *target);
/* Forgets the bytes, so that the next try starts afresh. */
void partial_discard(partial *p);
/* Keeps what has come, for the next try. */
void partial_close(partial *p);

/* A hidden sibling of the target: ".NAME.SUFFIX". */
NEVER_NULL char *partial_sibling(const char *target, const char *suffix);
