/* Copying a snapshot from one machine's store to another's. */
#pragma once

#include "remote/peer.h"
#include "snapshot/manifest.h"

/* What had to travel. */
typedef struct {
    size_t files;
    int64_t bytes;
} code_traffic;

/* `setting` is a digest or a value of code.snapshot. Only the files that `to` lacks are sent, each
 * is checked against its digest there, and a lost link is made again. What has arrived is not sent
 * again by a later call. Nothing outside the store is written, and the snapshot is held there for a
 * day: a run is made from it by naming it in code.snapshot. `traffic` may be NULL. */
bool code_copy(peer *from, peer *to, const char *setting, code_traffic *traffic, errinfo *err);
/* The manifest of a snapshot that is stored there, checked against its digest. */
bool code_list_files(peer *from, const char *setting, snapshot *code, errinfo *err);
