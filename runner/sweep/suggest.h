/* The values of a sweep's next trial, by whichever method it searches with. */
#pragma once

#include "run/run.h"
#include "sweep/space.h"

/* Appends KEY=VALUE for each key. */
void sweep_suggest(const run *sweep, const sweep_space *space, int64_t point, strvec *assignments);

typedef struct {
    strvec *trials; /* the values of each */
    size_t count;
} sweep_plan;

#define AUTO_PLAN AUTO(sweep_plan_free) sweep_plan

/* Up to `most` of the first trials, as far as their values do not depend on scores. */
sweep_plan sweep_plan_ahead(const sweep_space *space, int64_t most);
void sweep_plan_free(sweep_plan *plan);
