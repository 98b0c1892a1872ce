/* Keeps a loop from waiting for a file server that hangs. Before the loop touches a trainer's
 * files, a child asks the servers of the watched folders, at most once a turn. Only a hang that
 * begins between that answer and the touch can still hold the loop; `stop` then replaces the
 * supervisor (control/write_off.h).
 *
 * In a process that watches nothing, such as a worker or a command, the answer is always yes. */
#pragma once

#include <stdbool.h>

/* Seconds after which a server that has not answered is taken to hang. */
enum { HANG_PATIENCE = 3 };

void hang_watch(const char *dir);
void hang_begin_turn(void);
/* Waits up to HANG_PATIENCE; after that it says no at once, until the answer has come. */
bool hang_servers_answer(void);
/* Whether it would say no at once. */
bool hang_is_known(void);
void hang_forget(void);
