/* Namespaces in which an ordinary user may dump and restore processes. All calls need a process
 * with one thread. */
#pragma once

#include "base/error.h"
#include "base/number.h"

#include <sys/types.h>

/* Leaves this process's user and mount namespaces, keeping its identity, and gives its children pid
 * and time namespaces. There clock_steady goes on from `steady`, if that is known. */
bool namespaces_leave(opt_real steady, errinfo *err);
/* Inside those: new mount, network and (for children) pid namespaces. */
bool namespaces_nest(errinfo *err);
/* For the first child after either: its own /proc. */
bool namespaces_settle(errinfo *err);
bool namespaces_continue_pids(pid_t last, errinfo *err);
/* Enters those of a process that namespaces_leave led to; children are born in its pid namespace.
 */
bool namespaces_join(pid_t member, errinfo *err);

/* Lets the program that this process becomes keep its capabilities, but for those over ids and
 * limits, which promise more than a user namespace allows. */
void namespaces_share_powers(void);
void namespaces_drop_powers(void);

/* Has `target` show `source`, or an empty folder in memory for NULL, in this mount namespace. */
bool namespaces_cover(const char *source, const char *target, errinfo *err);
void namespaces_uncover(const char *target);
