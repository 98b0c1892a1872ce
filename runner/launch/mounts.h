/* The host's folders that a container's command mounts. */
#pragma once

#include "launch/container.h"

typedef struct {
    char *outside, *inside; /* absolute, and only the first canonical */
    bool read_only;
} container_mount;

typedef struct {
    container_mount *items;
    size_t count;
} container_mounts;

#define AUTO_MOUNTS AUTO(mounts_free) container_mounts

container_mounts mounts_of(const container_command *command);
void mounts_free(container_mounts *mounts);
/* Whether it mounts something at that path. */
bool mounts_cover(const container_command *command, const char *inside);

/* The rest is for a process that works in a mirror of the project (see snapshot/mirror.h), and does
 * nothing elsewhere. */

/* Appends the command's words. `-v /home/me/project:/work` would bring in today's code, so it
 * names the mirror instead, unless the folder keeps its path inside. */
void mounts_take_own_code(const container_command *command, strvec *words);
/* A mirror's links lead into the project. Appends "FOLDER:FOLDER[:ro]" for each folder of the
 * project that must be mounted for that, as its copy is, or `also`, which may be NULL. */
void mounts_list_origins(const container_command *command, const char *also, strvec *binds);
/* Whether such a list has that folder. */
bool mounts_lists(const strvec *binds, const char *folder);
