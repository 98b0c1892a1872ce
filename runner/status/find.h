/* From the word that a user gives for a run to that run. */
#pragma once

#include "run/run.h"

/* The id that RUN stands for: an id, else a name's newest run; for NULL, the newest of all. */
char *run_resolve(const char *word, errinfo *err);
/* run_resolve, then run_open. */
bool run_find(run *r, const char *word, errinfo *err);
/* As run_find, for what needs a log or checkpoints: a sweep stands for its best trial so far. */
bool run_find_training(run *r, const char *word, errinfo *err);
