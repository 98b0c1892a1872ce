/* Which of a trainer's processes a signal is meant for. Wrapper shells do not pass signals on, and
 * data workers must not get them. The first two functions add to `targets`, starting from `root`,
 * one of `family`. */
#pragma once

#include "os/family.h"

/* The root and, through any shells, the programs that they run, but for the likes of `tee` at the
 * end of a pipe. The shells are included, or they would go on to their next command. */
void targets_for_stop(const proc_list *family, const proc_info *root, proc_list *targets);
/* The topmost programs that catch the signal; failing those, a shell that traps it. */
void targets_for_save(const proc_list *family, const proc_info *root, int signal_number,
                      proc_list *targets);
/* Whether it catches the signal or, being a shell, its script traps it. */
bool targets_handles(const proc_info *process, int signal_number);
