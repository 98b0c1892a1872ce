/* What code a run was started with. */
#pragma once

#include "launch/spec.h"

/* {commit, modified} of the git checkout that holds `dir`; null outside one. */
json_t *provenance_git(const char *dir);
/* [{path, fingerprint}] for the program and the scripts that its command names. */
json_t *provenance_programs(const attempt_spec *spec);
/* Whether a word of a command looks like the name of a script. */
bool provenance_is_script_name(const char *word);
/* Small files go by content, so that touching one is no change. NULL if it is no file. */
char *provenance_fingerprint(const char *path);
