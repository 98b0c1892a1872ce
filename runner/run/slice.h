/* The sizes that gpu.memory = auto chooses, in bytes of each GPU. 0 stands for all of it, and is
 * chosen once no second slice would fit beside the first. */
#pragma once

#include "run/state.h"

/* With a margin, for the GPUs that the run has had. */
int64_t slice_for_peak(const run_state *state, int64_t peak);
/* For a run that has outgrown its measured slice. */
int64_t slice_grown(const run_state *state);
