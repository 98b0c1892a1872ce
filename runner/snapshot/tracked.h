/* Which files git tracks, read from its index: .gitignore does not apply to those. */
#pragma once

#include "base/strvec.h"

enum { TRACKED_MAX_BYTES = 64 << 20 };

/* The folder with the index and info/exclude of the checkout at `top`. A submodule's or a
 * worktree's .git is a file that names it. */
NEVER_NULL char *tracked_git_dir(const char *top);
/* Appends the paths in an index of version 2, 3 or 4 with SHA-1 names, up to any damage. */
void tracked_parse(const unsigned char *index, size_t length, strvec *paths);
void tracked_read(const char *git_dir, strvec *paths);
/* Whether it is one of the paths, or a folder above one. */
bool tracked_has(const strvec *paths, const char *path);
