/* The values of a line's counters, also where they are written 10k, 1.5M, 500.0 or 1.000. */
#pragma once

#include "scores/meaning/parser.h"

/* Beyond this, a number is no step or epoch. */
#define COUNTS_LARGEST 9000000000000000

/* A line's counters by role; NaN for those that it lacks. */
typedef struct {
    double of[ROLE_SECONDS];
} counters;

/* How a stream has written its counters so far. {0} is a fresh stream's. */
typedef struct {
    bool plain_steps; /* some step was digits only */
    bool groups;      /* 1.000 has proved to be a thousand */
    bool doubtful;    /* all steps have had a point, and one was not whole: none of them counts */
} counter_style;

/* `step` is where the stream stands. A rounded step that says no more than that is left out, so
 * that its line does not pass for a repeat. */
void counts_read(counters *c, counter_style *style, const parsed_line *r, int64_t step);
/* What the k, M or B after that number of the line multiplies it by, else 1. */
double counts_multiplier(const parsed_line *r, const numeral *number);
