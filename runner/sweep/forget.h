/* What `rm` does to a sweep. */
#pragma once

#include "control/forget.h"

/* As run_forget, but a sweep goes with its trials, and only once all of them have ended. */
bool sweep_forget(const char *id, forget_options options, strvec *warnings, errinfo *err);
