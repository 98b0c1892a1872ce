/* What is settled about a trainer's container before the attempt starts. */
#pragma once

#include "launch/spec.h"

/* Refuses what the start would refuse, and warns of a slice that will not be enforced. It may start
 * the container for a moment. `is_here` if the attempt is for this host. */
bool container_check(const attempt_spec *spec, bool is_here, strvec *warnings, errinfo *err);
