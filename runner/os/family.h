/* Processes by descent, and this process's own place among them. */
#pragma once

#include "os/proc.h"

/* Picks the processes that a family grows from. */
typedef bool (*family_test)(const void *context, const proc_info *process);
/* The living processes that pass the test, and all their descendants. */
proc_list family_collect(family_test is_founder, const void *context);
/* The processor time that a process has used, in seconds; 0 if it is gone. */
double family_cpu_seconds(const proc_info *member);

/* Whether orphaned descendants become this process's children, so that none escapes. */
void family_adopt_orphans(bool adopt);
/* Has this process killed when its parent ends. */
void family_die_with_parent(void);
/* Takes that back. */
void family_outlive_parent(void);
