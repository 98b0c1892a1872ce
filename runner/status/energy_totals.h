/* A run's energy in brief, from the ends of its sample files. */
#pragma once

#include "run/summary.h"

/* {0} is nothing yet. */
typedef struct {
    opt_real joules;
    opt_real gpu_memory_bytes; /* the most that any one GPU held */
    char idle[32];             /* a GPU that has been mostly idle, */
    double idle_seconds;       /* and over how long; else 0 */
} energy_totals;

void run_energy_add_totals(const run *r, const run_attempt *attempt, energy_totals *totals);
void run_energy_put_totals(const energy_totals *totals, run_summary *summary);
/* Both, over all attempts: for a run that has no supervisor to do it. */
void run_energy_summarise(const run *r, run_summary *summary);
