/* What this machine's runs have to pull, for its own `pull` and for one from another host. */
#pragma once

#include "pull/candidate.h"

/* Finding none is no failure: `empty` says why. */
bool candidates_in_runs(const candidate_query *query, candidate_list *list, errinfo *err);
/* The SHA-256 that a recent run recorded for the checkpoint now at that path, or NULL. */
char *candidate_recorded_digest(const char *path);
