/* Measures one node of an attempt, into attempts/N/node-K/samples.M and activity.M. The sampler is
 * a process of its own, because a sick GPU can block it, and it ends with its keeper. */
#pragma once

#include "launch/spec.h"
#include "run/state.h"

/* For the m-th keeper of that index, while it is no subreaper: the sampler is not among its
 * descendants. Its file gets the first free number from m on. Where a node has several keepers, the
 * first measures for all. Returns the descriptor for the calls below; -1 where there is nothing to
 * measure, or no way to, which never harms the run. */
int sampler_start(const attempt_spec *spec, const char *run_dir, size_t index, int64_t m);
/* Whether it was measuring and is gone. Never blocks. */
bool sampler_has_died(int fd);
/* Has it take its last reading, waits a moment for that if it has taken its first, and closes *fd.
 */
void sampler_finish(int *fd);

/* Appends the sample files of an attempt, node by node and oldest first. */
void sampler_list(const char *run_dir, const run_attempt *attempt, strvec *paths);
/* The same for one node's activity (profile/activity.h). */
void sampler_list_activity(const char *run_dir, const run_attempt *attempt, size_t node,
                           strvec *paths);
