/* Keeps `resume` from starting a trainer afresh over the checkpoints that it wrote. */
#pragma once

#include "run/run.h"

/* For an ended run, whose settings `s` have had the user's `assignments` applied. Fails, saying
 * what to add, if it has a checkpoint and nothing would make the trainer load it. */
bool run_check_way_to_resume(run *r, const settings *s, const strvec *assignments, errinfo *err);
