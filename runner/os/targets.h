/* Which of a trainer's processes a signal is meant for. Wrapper shells do not pass signals on, and
 * data workers must not get them. The first two functions add to `targets`, starting from `root`,
 * one of `family`. */
#pragma once

#include "os/family.h"

/* The root and, through shells and wrappers, the programs that they run. The shells are included,
 * or they would go on to their next command, unless their end would take a saving trainer's
 * terminal or container with it. A wrapper such as `conda run` and whatever reads the
 * trainer's output are spared, and true is returned: they carry its last words to the log, and end
 * with it. With a signal of 0, only the likes of `tee` are spared. */
bool targets_for_stop(const proc_list *family, const proc_info *root, int signal_number,
                      proc_list *targets);
/* The topmost programs, wrappers apart, that catch the signal; failing those, a shell that traps
 * it. */
void targets_for_save(const proc_list *family, const proc_info *root, int signal_number,
                      proc_list *targets);
/* Whether it catches the signal or, being a shell, its script traps it. */
bool targets_handles(const proc_info *process, int signal_number);
/* Whether it neither handles nor ignores it. */
bool targets_dies_of(const proc_info *process, int signal_number);
