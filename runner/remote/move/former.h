/* The runs that an arriving one was on this host before it moved away. Its manifest's "lineage"
 * lists the id and the identity that it had on each host. */
#pragma once

#include "remote/move/arrival.h"

/* Whether one of them had that checkpoint.dir. */
bool former_used_folder(const arrival *a, const char *dir);
/* Appends the files that they wrote, as far as nobody has changed them since. */
void former_list_files(const arrival *a, strvec *paths);
/* Keeps `rm --checkpoints` of them from removing the checkpoints with those stamps. */
bool former_give_up(const arrival *a, json_t *stamps, errinfo *err);
