/* SHA-256 of local files on a thread of its own, so that it keeps up with a transfer instead of
 * following it. */
#pragma once

#include "pull/inventory.h"

typedef struct hasher hasher;

/* Hashes the content below `root` as far as it is `ready`. The inventory is borrowed. */
hasher *hasher_start(const char *root, const inventory *content, int64_t ready);
void hasher_advance(hasher *h, int64_t ready);
/* Once all is ready: waits for the digest, which is the one that a run records. */
bool hasher_finish(hasher *h, digest_text *sum, errinfo *err);
void hasher_free(hasher **h);
#define AUTO_HASHER AUTO(hasher_free) hasher

/* Whether hasher_ask_source works there. Fails only if the link does. */
bool hasher_probe_source(pull_source *s, bool *can_hash, errinfo *err);
/* The same digest of the files at the source, worked out there. Fails with ENOEXEC where that
 * cannot be done. */
bool hasher_ask_source(pull_source *s, const char *root, const inventory *content, digest_text *sum,
                       errinfo *err);
