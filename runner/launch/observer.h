/* Starts a rank under the observer, the library built from helpers/observer. */
#pragma once

#include "launch/spec.h"

/* Makes the files of records beside the rank's log, and assigns NAME=VALUE in `env`. It is called
 * on the rank's own node. If anything is amiss, the rank runs unobserved. */
void observer_apply(const attempt_spec *spec, const char *log, strvec *env);
