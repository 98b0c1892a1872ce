/* File names. A `char *` result is the caller's to free. */
#pragma once

#include "base/memory.h"

/* An absolute `name` wins. */
NEVER_NULL char *path_join(const char *dir, const char *name);
/* "." for a bare name. */
NEVER_NULL char *path_parent(const char *path);
/* What follows the last slash. */
const char *path_name(const char *path);
/* Expands `~`, anchors at `base` (the current folder if NULL), and drops "." parts and spare
 * slashes. The path need not exist. */
NEVER_NULL char *path_absolute(const char *path, const char *base);
/* Absolute, with links resolved in the part that exists: one name for one place. */
NEVER_NULL char *path_canonical(const char *path);
/* The same, but a link at its very end stays. */
NEVER_NULL char *path_place(const char *path);
/* The part of path below dir; "" for dir itself; NULL if it is elsewhere. */
const char *path_below(const char *path, const char *dir);
/* For messages: relative if below the current folder, else with `~` for the home folder. */
NEVER_NULL char *path_for_display(const char *path);
const char *path_home(void);
/* $VARIABLE if it is an absolute path, else ~/fallback; as the XDG base directories work. */
NEVER_NULL char *path_xdg(const char *variable, const char *fallback);

/* Looks a program up as execvp would in the folder `base`; NULL if there is none. */
char *path_find_program(const char *name, const char *search_path, const char *base);
/* Runs this very program again, even after its file was replaced by an upgrade. */
#define PATH_OWN_IMAGE "/proc/self/exe"
/* This program's file. */
NEVER_NULL char *path_self(void);
/* A file that ships with runner: beside the program or in ../lib/runner. NULL if absent. */
char *path_bundled(const char *name);
