/* Keeps `resume` from starting a trainer afresh over the checkpoints that it wrote. */
#pragma once

#include "catalog/catalog.h"

/* Whether anything shows that the trainer of a run with attempts would load a checkpoint. */
bool run_is_told_to_resume(const run *r, const settings *s, const catalog *saved);

/* For an ended run, whose settings `s` have had the user's `assignments` applied. Fails, saying
 * what to add, if it has a checkpoint and nothing would make the trainer load it. */
bool run_check_way_to_resume(run *r, const settings *s, const strvec *assignments, errinfo *err);

#define USUAL_RESUME_ARGS "--resume ${run.checkpoint}"
/* trainer.resumeArgs by the option that the run's script declares for it, for the caller to free;
 * else NULL. The run has had an attempt. */
char *run_declared_resume_args(const run *r);
