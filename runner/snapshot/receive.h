/* Storing a snapshot whose files come from another host, one object at a time. An object is a
 * file's content, named by its digest. What has arrived survives a cut link for a day. */
#pragma once

#include "snapshot/manifest.h"

/* Appends, once each, the digests of the objects that have neither arrived nor are part of a
 * snapshot that was stored lately. */
void snapshot_list_lacking(const snapshot *s, strvec *digests);
/* Appends the digests of the snapshots that were stored lately, the newest first. */
void snapshot_list_recent(strvec *digests);
/* Fails if the bytes do not have that digest. */
bool snapshot_accept_object(const char *sum, const void *bytes, size_t count, errinfo *err);
/* Stores the snapshot once nothing is lacking, and holds it for a day. A run is made from it by
 * the key code.snapshot; see control/code.h. */
bool snapshot_assemble(const snapshot *s, digest_text *sum, errinfo *err);
