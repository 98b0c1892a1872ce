/* Keepers that are not the supervisor's own children: those on a job's other nodes, started by srun
 * or pbsdsh, and those under MPI. There the launcher starts one keeper for each rank, so that every
 * rank has its own log, signals and exit status, whatever the launcher would pass on. */
#pragma once

#include "supervisor/supervisor.h"

bool remote_keepers_include(const supervisor *sup, size_t index);
/* Starts all of the latest attempt's remote keepers. */
bool remote_keepers_start(supervisor *sup, const attempt_spec *spec, errinfo *err);
/* Deals with a remote keeper whose starter has gone. Returns whether it is done. */
bool remote_keepers_tend(supervisor *sup, size_t index);
/* Lets the launcher go once every keeper is done. */
void remote_keepers_dismiss(supervisor *sup);
