/* The layout of $RUNNER_HOME/code. Only snapshot/ includes this.
 *
 *   stored/DIGEST.manifest, stored/DIGEST.pack   immutable, and synced before they get their names
 *   trash/RANDOM/                                what one snapshot_collect is about to delete
 *   incoming/                                    received objects and holds, kept for a day
 *   hashes/                                      snapshot/hashes.h's caches
 *
 * A pack is the contents of some neighbouring entries, end to end, so that thousands of files cost
 * dozens of syncs and inodes. Where packs end follows from the manifest alone, and a pack is named
 * by its members' digests. So snapshots share all packs that an edit did not touch, no index is
 * needed, and a pack that a snapshot needs holds nothing else. That rule is part of the format. */
#pragma once

#include "snapshot/manifest.h"

#define HOLD_PREFIX "code."

typedef struct {
    size_t first, count; /* of the snapshot's entries */
    int64_t bytes;
    char name[sizeof(digest_text) + sizeof ".pack"];
} snapshot_pack;

typedef struct {
    snapshot_pack *items;
    size_t count;
} pack_list;

#define AUTO_PACKS AUTO(packs_free) pack_list

pack_list packs_of(const snapshot *s);
void packs_free(pack_list *packs);
NEVER_NULL char *packs_path(const char *folder, const char *name);
/* Appends part of a stored file, which may be in the trash. Fails with ENOENT if it is nowhere. */
bool packs_read(const char *name, int64_t offset, size_t count, buffer *out, errinfo *err);
/* Whether it is in its place, with that size. */
bool packs_has(const char *name, int64_t bytes);
