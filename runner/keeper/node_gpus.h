/* GPUs on a job's further nodes, where the scheduler counts them but names none, as PBS does
 * without its cgroups hook. There a node's first keeper queues for them as a run on a server does.
 */
#pragma once

#include "keeper/keeper.h"
#include "reserve/reserve.h"

/* Call it before keeper_run. Waits until the node has its GPUs, and puts their mask into this
 * process's environment. *held is NULL unless this process is the one that holds them. Why it waits
 * or fails goes to the rank's log too. */
bool keeper_reserve_node(keeper_options *options, reservation **held, errinfo *err);
