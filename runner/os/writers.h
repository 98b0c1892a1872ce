/* Which files are open for writing on this host. */
#pragma once

#include "base/strvec.h"

#include <stdint.h>
#include <sys/types.h>

/* Appends the names, below `dir`, of the files that this user's processes have open for writing.
 * Only processes that started at or after the clock tick `since` are looked at. */
void writers_list(const char *dir, uint64_t since, strvec *names);
/* Whether that descriptor of that process is a pipe. False if it cannot be seen. */
bool writers_has_pipe(pid_t pid, int fd);
/* Whether a child of that process prints into one, as in `train | tee log`. */
bool writers_child_pipes_output(pid_t parent);
