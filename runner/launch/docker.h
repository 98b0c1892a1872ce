/* Docker and Podman. The command is only a client: the container gets no variable that it is not
 * handed, no mask limits its cards, and it outlives a killed client. */
#pragma once

#include "gpu/list.h"
#include "launch/container.h"

/* Refuses a command that would show the container a card of the snapshot
 * that is not among those given. The error has the words to add. */
bool docker_check(const container_command *command, const gpu_snapshot *snapshot,
                  const gpu_list *given, errinfo *err);
/* Appends the command to run in the user's place, and changes this process's environment. The
 * engine will write the container's id into `id_file`, unless the command names a file itself. */
void docker_prepare(const container_command *command, const gpu_snapshot *snapshot,
                    const gpu_list *given, const char *id_file, strvec *argv);
