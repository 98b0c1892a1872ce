/* The queue's decisions, in words. */
#pragma once

#include "reserve/grant.h"

/* Appends "lm-1" for a run of this user's, else "alice's lm-1". */
void reserve_words_name_run(const ticket *t, buffer *out);
/* Appends what keeps the waiter from the GPUs that it may use, naming a few. Figures that change
 * all the time are left out unless `figures` is set. */
void reserve_words_obstacles(const grant_world *world, const grant *decided, const ticket *waiter,
                             bool figures, buffer *out);
/* Appends "waiting for 2 GPUs behind lm-2: " and the obstacles. */
void reserve_words_waiting(const grant_world *world, const grant *decided, const ticket *waiter,
                           bool figures, buffer *out);
/* Completes `notice` with what was chosen, if that is less than the best that was asked for. */
void reserve_words_granted(const grant_world *world, const grant *decided, const ticket *waiter,
                           buffer *notice);
