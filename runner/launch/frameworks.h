/* The cuda.* cache limits and the memory slice, in each framework's own words. */
#pragma once

#include "config/settings.h"
#include "launch/placement.h"

/* Assigns NAME=VALUE in `env`. What the user set, there or in runner's own environment, is kept.
 * `notes` gets a line per limit: which frameworks it reaches and which it cannot. */
void frameworks_translate(const settings *resolved, const placement_node *node, strvec *env,
                          strvec *notes);
