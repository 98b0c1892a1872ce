/* What checkpoint.method = process asks of an attempt. */
#pragma once

#include "launch/spec.h"

/* Refuses what can never be saved so, and preloads what lets a GPU trainer's workers be. */
bool imaged_apply(const settings *resolved, attempt_spec *spec, errinfo *err);
