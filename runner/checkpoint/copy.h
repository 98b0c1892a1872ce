/* Hashing, copying and compressing checkpoints on this host, in constant memory. All of it is slow
 * work. A digest is always that of the uncompressed content. */
#pragma once

#include "checkpoint/digest.h"

/* Also syncs it, so that what was hashed survives a power cut. */
bool checkpoint_hash(const char *path, digest_text *sum, errinfo *err);

typedef enum {
    COPY_PLAIN,
    COPY_PACK,   /* gzip; lone files only */
    COPY_UNPACK, /* the reverse */
} checkpoint_copy_mode;

/* Whether COPY_PACK made it. The user's own `gzip` keeps a file's time just as that does. */
bool checkpoint_is_own_gzip(const char *path);

/* Where a copy to that path lies until it is whole. */
NEVER_NULL char *checkpoint_draft_path(const char *to);
/* Copies one of any form with its times and permissions. `to` appears whole or not at all, and
 * must not exist. Fails with EAGAIN if `from` changed meanwhile. */
bool checkpoint_copy(const char *from, const char *to, checkpoint_copy_mode mode, digest_text *sum,
                     errinfo *err);
