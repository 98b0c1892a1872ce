/* The values that a sweep tries: a pure function of its sweep.* keys. */
#pragma once

#include "config/settings.h"
#include "sweep/axis.h"

enum { SWEEP_MAX_TRIALS = 100000, SWEEP_MAX_KEYS = 64, SWEEP_MAX_TPE_TRIALS = 5000 };

typedef struct {
    sweep_axis *axes; /* in key order */
    size_t axis_count;
    /* sweep.average, or NULL. A setting, which is the other keys' values, is tried with each of
     * its values in turn. */
    const sweep_axis *averaged;
    uint64_t grid; /* how many settings there are; 0 if a key has a range */
    int64_t trials;
    uint64_t seed;
    bool shuffled;
    bool learns; /* sweep/tpe.h chooses the values, and a point is just a position */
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
/* How many trials each setting has. Points of one setting have the same quotient by that. */
int64_t sweep_space_repeats(const sweep_space *space);
/* Gives the averaged key, if there is one, its value at that point. */
void sweep_space_repeat(const sweep_space *space, int64_t point, strvec *assignments);

/* Random bits from a counter, and a share from 0 to below 1 from such bits. */
uint64_t sweep_mix(uint64_t bits);
double sweep_share_of(uint64_t bits);
