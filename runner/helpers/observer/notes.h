/* The observer: a library preloaded into a trainer, which notes the files that it opens.
 *
 * It runs inside other people's programs, in their signal handlers and between vfork and exec. So
 * it allocates nothing, takes no lock, starts no thread, keeps no descriptor, maps no file, leaves
 * every result and errno as they were, and is silent when it cannot write. It asks for no symbol
 * version, so that it loads under older C libraries and musl.
 *
 * Each function here is called after the call that it notes has succeeded. */
#pragma once

#include "helpers/observer/record.h"

#include <stdbool.h>

void notes_start(void);
/* Called before an open: whether it is one more of a data loader's, which need no note. */
bool notes_ignore(const char *path, int flags);
/* Called before an open: how it will treat the file. */
record_kind notes_foresee(int dir, const char *path, int flags);
void note_open(record_kind kind, const char *path, int fd);
/* A folder or link that was made, or a name that was removed. */
void note_name(record_kind kind, int dir, const char *path);
void note_pair(record_kind kind, int from_dir, const char *from, int to_dir, const char *to);
/* Called before a program is started. */
void note_program(const char *path, char *const *environment);
