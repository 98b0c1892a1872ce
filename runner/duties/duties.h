#pragma once

#include "supervisor/duty.h"

/* Those of duties.def; ends with NULL. */
extern const duty *const all_duties[];
