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
    bool whole;  /* the values are whole numbers */
    bool counts; /* int or logint, whose ends are drawn as often as their neighbours */
} sweep_axis;

/* Fills in an axis that has its key. Errors are ERROR_USAGE. */
bool sweep_axis_parse(sweep_axis *axis, const char *written, errinfo *err);
void sweep_axis_free(sweep_axis *axis);
/* A place is a share of a range, from 0 to below 1, or an index in a list. Every release must give
 * the same value for it. */
NEVER_NULL char *sweep_axis_value_at(const sweep_axis *axis, double place);
double sweep_axis_place_of(const sweep_axis *axis, const char *value);
