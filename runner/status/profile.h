/* A run's profile, from its timing records and its samplers' activity. */
#pragma once

#include "profile/profile.h"
#include "run/summary.h"

run_profile run_profile_read(const run_summary *s, const run *r);
