/* Holds a trainer to gpu.memory by preloading the library built from helpers/memcap. */
#pragma once

#include "config/settings.h"
#include "launch/placement.h"

#define MEMCAP_LIBRARY "librunner-memcap.so"

/* Whether the run has a slice to be enforced, on GPUs where the library can do that. */
bool memcap_is_wanted(const settings *resolved, const placement_node *node);
/* Assigns NAME=VALUE in `env`, keeping the user's own preloads; does nothing for a run without
 * GPUs or without an enforced slice. Fails if the library is missing or cannot be preloaded. */
bool memcap_apply(const settings *resolved, const settings_context *context,
                  const placement_node *node, strvec *env, errinfo *err);
