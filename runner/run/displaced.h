/* The mark on a lost run whose checkpoint.dir another run has taken. */
#pragma once

#include "run/run.h"

/* Marks its latest attempt, unless that has been settled. */
bool run_displace(const run *other, errinfo *err);
/* The file time at which another run began to use the checkpoint.dir of a latest attempt that had
 * ended unrecorded. What was written there since is not that attempt's. */
opt_real run_displaced_at(const run *r);
