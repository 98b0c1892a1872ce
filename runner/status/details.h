/* What is shown of one run beyond its summary and its state. */
#pragma once

#include "history/nccl_log.h"
#include "profile/profile.h"
#include "run/summary.h"

typedef struct {
    attempt_spec spec; /* of its last attempt; {0} without one */
    nccl_summary nccl;
    opt_real joules; /* for an ended run that no sensor measured, Slurm's figure */
    strvec last_words;
    run_profile profile;
    /* Of the best checkpoint, which need not be from the moment of the best score. */
    opt_real best_score;
    bool best_by_trainer;
} run_details;

#define AUTO_DETAILS AUTO(run_details_free) run_details

run_details run_details_read(const run_summary *s, const run *r);
void run_details_free(run_details *details);
/* Appends the last lines of a run that failed with no line known to show why. */
void run_details_last_words(const run_summary *s, const run *r, strvec *lines);
