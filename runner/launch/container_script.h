/* Finds a container engine behind wrappers and scripts, by reading them. */
#pragma once

#include "base/strvec.h"

/* Whether the command is, or wraps, a shell text, script, Makefile or Python launcher that names an
 * engine, itself or through the scripts that it names. `path` is the PATH. */
bool container_is_in_script(const strvec *argv, const char *dir, const char *path);
