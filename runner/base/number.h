/* Numbers that may be unknown, and strict parsing. Unknown is never 0, and NaN is a value. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* {0} is unknown. */
typedef struct {
    bool known;
    double value;
} opt_real;

typedef struct {
    bool known;
    int64_t value;
} opt_int;

static inline opt_real known_real(double value) {
    return (opt_real){true, value};
}

static inline opt_int known_int(int64_t value) {
    return (opt_int){true, value};
}

/* Two unknowns are equal, and so are two NaNs. */
bool opt_real_equal(opt_real a, opt_real b);

/* The whole of text must be the decimal number, within range. */
bool number_parse_int(const char *text, int64_t *value);
bool number_parse_real(const char *text, double *value);
