/* What one sweep.vary.KEY holds: a list of values, or a range. */
#pragma once

#include "base/strvec.h"

#include <stdint.h>

enum { SWEEP_MAX_VALUES = 10000 };

typedef enum { AXIS_LIST, AXIS_UNIFORM, AXIS_LOGUNIFORM } axis_kind;

typedef struct {
    char *key;
    char *origin;
    axis_kind kind;
    strvec values; /* of a range: its two ends */
    double low, high;
    bool whole; /* the key takes only whole numbers */
} sweep_axis;

/* Fills in an axis that has its key. Errors are ERROR_USAGE. */
bool sweep_axis_parse(sweep_axis *axis, const char *written, errinfo *err);
void sweep_axis_free(sweep_axis *axis);
/* The value of a range that these random bits stand for. Every release must give the same. */
NEVER_NULL char *sweep_axis_draw(const sweep_axis *axis, uint64_t bits);
