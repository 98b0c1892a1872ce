/* Starts a rank under the observer, the library built from helpers/observer. */
#pragma once

#include "launch/spec.h"

/* Makes the files of records beside the rank's log, on the rank's own node. Like the log, they are
 * needed for a start: without them an attempt's saves would go unfound. */
bool observer_make_records(const attempt_spec *spec, const char *log, errinfo *err);
/* Assigns NAME=VALUE in `env`. If the library is missing, the rank runs unobserved. */
void observer_apply(const attempt_spec *spec, const char *log, strvec *env);
