/* The values that a sweep tries: a pure function of sweep.vary.*, sweep.trials and sweep.seed. */
#pragma once

#include "config/settings.h"
#include "sweep/axis.h"

enum { SWEEP_MAX_TRIALS = 100000, SWEEP_MAX_KEYS = 64 };

typedef struct {
    sweep_axis *axes; /* in key order */
    size_t axis_count;
    uint64_t grid; /* how many combinations there are; 0 if a key has a range */
    int64_t trials;
    uint64_t seed;
    bool shuffled;
} sweep_space;

#define AUTO_SPACE AUTO(sweep_space_free) sweep_space

/* Errors are ERROR_USAGE. */
bool sweep_space_read(const settings *s, sweep_space *space, errinfo *err);
void sweep_space_free(sweep_space *space);
/* The point that the trial at `position` tries. No two positions share one, and a point means the
 * same values however many trials there are. */
int64_t sweep_space_point(const sweep_space *space, int64_t position);
/* Appends KEY=VALUE for each key. */
void sweep_space_values(const sweep_space *space, int64_t point, strvec *assignments);
