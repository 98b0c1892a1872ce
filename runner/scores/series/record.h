/* Takes each line's values at the position that the tracker gives, and sees to it that a redrawn
 * bar and a step that several ranks repeat each count once. */
#pragma once

#include "scores/series/series_set.h"

/* What became of a line's values. */
typedef struct {
    score_value values[MOST_FIELDS];
    size_t count;
    series *loss; /* the candidate that took its loss, or NULL */
    double loss_value;
    bool redraws;   /* it replaced the last point */
    bool concludes; /* it is a full bar with new validation scores */
    bool advances;  /* training has moved on */
    bool repeats;   /* it only repeats the scores of an earlier moment */
    bool disputed;  /* a value was left out, since it may be another model's or one class's */
    line_verdict verdict;
} record_result;

/* The result must be empty. */
void record_line(series_set *set, const line_entry *entry, record_result *result);
/* For a value whose order the caller sees to. */
void record_append(series_set *set, series *s, const line_entry *entry, double value,
                   record_result *result);
