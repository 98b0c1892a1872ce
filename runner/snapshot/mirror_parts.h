/* What the files behind snapshot/mirror.h share. Paths are the project's unless they are called a
 * place. */
#pragma once

#include "snapshot/mirror.h"

#include <time.h>

/* The snapshot's entry for an absolute path, or NULL. */
const snapshot_entry *mirror_entry(const mirror *m, const char *path);
/* Whether the snapshot, or the way to trainer.dir, passes through that folder. */
bool mirror_has_folder(const mirror *m, const char *path);
/* Whether a name is never linked back nor handed back. */
bool mirror_skips(const char *name);

/* The time that copies are given, by which it shows that they have not been written to. */
struct timespec mirror_copy_time(const mirror *m);
/* Durable if `time` is NULL, and it then keeps its own. `to` must not exist. */
bool mirror_copy_file(const char *from, const char *to, const struct timespec *time, errinfo *err);

/* Links are written as FOLDER/./NAME, which tells them from a trainer's wherever it moves them. */
bool mirror_link_back(const mirror *m, const char *path, errinfo *err);
/* The path that the link at that place was made for; NULL if it is no such link. */
char *mirror_link_origin(const char *place);
