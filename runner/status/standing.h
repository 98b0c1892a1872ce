/* An ended run's summary names the checkpoints that it had then. Another run or the user may since
 * have written over them or taken them away. */
#pragma once

#include "run/summary.h"

/* Puts in their place the latest and the best that still stand. Where a file server does not answer
 * within 3 seconds, the summaries stay as they are. */
void status_check_checkpoints(run_summary *summaries, size_t count);
