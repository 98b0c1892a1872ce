/* Stream-ordered allocation. A pool keeps what is freed into it, so what counts is the memory that
 * the pool has reserved, not its allocations. Both functions need the budget's lock held.
 *
 * Allocations are checked when they get an address that the pool has not used before, and otherwise
 * once per 16 MiB. What a pool releases by itself reaches the run's other processes at this one's
 * next check. A process that has one GPU, one pool and the slice to itself is checked more rarely,
 * but before it can have used up what the slice had left. If a second process then takes the rest,
 * the run can pass the slice once: for a moment by the allocation that is then refused, or by what
 * the pool had to spare if it is too fragmented to use that. */
#pragma once

#include "budget.h"

/* Brings the charges of that device's pools up to date. */
void pools_recount(cu_device device);
/* Makes them give up what they do not use. */
void pools_trim(cu_device device);
