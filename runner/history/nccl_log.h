/* What a run's logs say about NCCL. */
#pragma once

#include "launch/nccl.h"
#include "run/run.h"

/* What NCCL said at the start of the latest attempt. */
nccl_summary nccl_log_read(const run *r);
