/* What a run or a command cost, worked out from its traces. Pure arithmetic. */
#pragma once

#include "energy/trace.h"

/* The traces of one attempt: one per node, or more where a node's sampler was replaced. */
typedef struct {
    energy_trace *traces;
    size_t trace_count;
} energy_attempt;

void energy_attempt_free(energy_attempt *attempt);

typedef struct {
    double seconds;
    opt_real joules;
    double measured_seconds; /* those that the joules cover */
    opt_real peak_watts;     /* of several nodes, the sum of their peaks */
} energy_figure;

opt_real energy_figure_watts(const energy_figure *figure);
/* `seconds` are those of the node that was measured longest. */
energy_figure energy_attempt_between(const energy_attempt *attempt, double from, double to);
/* Adds a stretch of time that comes before or after. */
void energy_figure_extend(energy_figure *sum, const energy_figure *more);

/* One channel of one host, over all attempts. */
typedef struct {
    char host[65];
    energy_channel channel;
    energy_cell sum;
    double seconds;
} energy_source_total;

typedef struct {
    char host[65];
    energy_figure figure;
} energy_node_total;

typedef struct {
    int64_t attempt;
    opt_int epoch; /* unknown for a stretch that the log gives to no epoch */
    energy_figure figure;
} energy_epoch;

/* What a timer in the log adds up to. */
typedef struct {
    char *name;
    int64_t count;
    double seconds;
    opt_real joules;
} energy_phase;

/* {0} is an empty one. */
typedef struct {
    energy_figure total;
    energy_source_total *sources;
    size_t source_count;
    energy_node_total *nodes;
    size_t node_count;
    energy_epoch *epochs; /* in order of time; they add up to the total */
    size_t epoch_count;
    energy_phase *phases;
    size_t phase_count;
    opt_real to_best_joules; /* from the start to the best score */
    opt_real lost_joules;    /* for work that a restart repeated */
    opt_real grams_per_kwh, price_per_kwh;
    size_t damaged_lines;
} energy_bill;

#define AUTO_BILL AUTO(energy_bill_free) energy_bill

void energy_bill_free(energy_bill *bill);
/* Adds to the sources and the nodes, and returns the attempt's figure for the caller to add to the
 * total. */
energy_figure energy_bill_add_attempt(energy_bill *bill, const energy_attempt *attempt);
/* Adds another run's settled bill, but for its epochs, phases and rates. */
void energy_bill_add_bill(energy_bill *bill, const energy_bill *more);
/* A scheduler's figure covers whole nodes, so it is the total only if nothing else is. */
void energy_bill_add_accounting(energy_bill *bill, const char *scheduler, double joules);
/* After the last addition: a sensor that never gave more than 0 becomes unavailable. */
void energy_bill_settle(energy_bill *bill);

energy_figure energy_source_figure(const energy_source_total *source);
/* The total's kilowatt-hours times a rate. */
opt_real energy_bill_times(const energy_bill *bill, opt_real per_kwh);
