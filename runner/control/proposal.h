/* The config that a project needs, going by its last run. */
#pragma once

#include "config/starter.h"

/* Fills the config from the newest run that trained in the current folder, and returns that run's
 * id for the caller to free. NULL, with nothing filled in, if there is none. */
char *proposal_from_last_run(starter *config);
