/* How two runs differ, or a run and its project as it is now. */
#pragma once

#include "control/code.h"
#include "run/run.h"

/* {0} is none. */
typedef struct {
    char *names[2];
    json_t *settings; /* {KEY: [a, b]}, with options and without secrets */
    json_t *packages; /* {NAME: [a, b]} */
    strvec files;     /* the paths whose code differs */
    strvec remarks;   /* what could not be compared, and why */
    run_code code[2];
    bool is_present; /* the second is the project, and its code is not stored */
} run_difference;

#define AUTO_DIFFERENCE AUTO(difference_free) run_difference

/* A NULL `b` stands for the project and the config as they are now; finding those changes the
 * current folder to the one that `a` was started in. */
bool difference_find(const run *a, const run *b, run_difference *d, errinfo *err);
/* For runs of two machines: what is compared of one, with its "name" and "code", and how two such
 * differ once their snapshots are in this machine's store. */
json_t *difference_side_of(const run *r, errinfo *err);
bool difference_of_sides(const json_t *a, const json_t *b, run_difference *d, errinfo *err);
/* Appends what `diff -u` says of the first few hundred files. */
bool difference_write_patch(const run_difference *d, buffer *patch, errinfo *err);
void difference_free(run_difference *d);
