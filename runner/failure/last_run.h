/* A file such as nohup.out may hold one run after another, and only the last one's ending counts.
 */
#pragma once

#include <stddef.h>

/* Where the last run starts; 0 if nothing shows that another came before it. The errors of several
 * ranks, and of the programs that one script calls in turn, are those of one run. */
size_t last_run_start(const char *output, size_t length);
