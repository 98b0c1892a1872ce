/* What a run cost: its sample files joined with its events and its scores. */
#pragma once

#include "energy/bill.h"
#include "history/run_scores.h"

/* {0} is an empty one. */
typedef struct {
    energy_attempt *attempts; /* one for each of the run's */
    size_t attempt_count;
    energy_bill bill;
    strvec warnings; /* about files that could not be read */
} run_energy;

#define AUTO_RUN_ENERGY AUTO(run_energy_free) run_energy

/* Reads the samples only. */
run_energy run_energy_read(const run *r);
/* Works the bill out. It may ask the run's scheduler, which can take seconds. */
void run_energy_reckon(run_energy *energy, const run *r, const run_scores *scores);
/* For a sweep: the sum of its trials' bills. */
void run_energy_reckon_trials(run_energy *energy, const strvec *trials);
void run_energy_free(run_energy *energy);
/* Appends the samples as energy/dump.h lays them out, a block for each attempt and node. */
void run_energy_dump(buffer *out, const run_energy *energy, const run *r);
