/* How many trials share a GPU under gpu.memory = auto. The number triples for as long as the
 * trials' summed speed rises with it and the host's cores and memory allow, and then goes back to
 * the last number that paid. No trial is stopped for that; its place is only not filled. */
#pragma once

#include "run/summary.h"

/* How far one trial was when it last moved on. Starts as {0}. */
typedef struct {
    opt_real position;
    double time;
} packing_mark;

/* Starts as {0}. */
typedef struct {
    double per_card; /* the limit; 0 until one trial a card has been measured */
    bool settled;
    double best_count; /* trials a card at the last step that paid, */
    double best_speed; /* and their summed speed */
    /* Summed over the trials, for the step under way. */
    double progress, seconds, count_seconds;
    int64_t moves;
} packing;

/* The trials that run now. */
typedef struct {
    size_t training; /* those that have begun to report progress */
    size_t cards;    /* the GPUs that they are on */
} packing_load;

bool packing_is_training(const run_summary *trial);
/* Takes in a trial's latest summary. True when that completes a step, for packing_decide. */
bool packing_observe(packing *p, packing_load load, packing_mark *mark, const run_summary *trial);
/* `most` is how many trials the host has cores and memory for. */
void packing_decide(packing *p, packing_load load, double most);
/* That number, going by what this trial's processes use. */
double packing_host_limit(const run_summary *trial, size_t running);
/* Whether sharing has been found not to pay, so that trials had better take whole GPUs. */
bool packing_is_futile(const packing *p);
bool packing_has_room(const packing *p, packing_load load, size_t active);
