/* Finds a container engine behind wrappers and scripts, by reading them. */
#pragma once

#include "base/strvec.h"

/* Whether the command starts a container as this user, or is or wraps a shell text, script,
 * Makefile or Python launcher that names an engine, itself or through its scripts. `path` is the
 * PATH. */
bool container_is_involved(const strvec *argv, const char *dir, const char *path);
