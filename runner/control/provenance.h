/* Where a run's code comes from. */
#pragma once

#include "base/json.h"

/* {commit, modified} of the git checkout that holds `dir`; null outside one. */
json_t *provenance_git(const char *dir);
/* Whether a word of a command looks like the name of a script. */
bool provenance_is_script_name(const char *word);
