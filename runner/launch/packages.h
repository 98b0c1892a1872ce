/* The versions of the Python packages that a trainer finds, read from folder names. No Python is
 * started. */
#pragma once

#include "launch/spec.h"

/* Appends the folders that the command's Python looks in, given that PATH; none if the command is
 * no script and runs no Python. */
void packages_find_folders(const attempt_spec *spec, const char *search_path, strvec *folders);
/* {NAME: VERSION}, with names as pip normalises them; an earlier folder's package wins. */
json_t *packages_list(const strvec *folders);
