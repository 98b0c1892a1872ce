/* Brings a score file's series into the log's way of counting. The two may count epochs or steps
 * from 0 and from 1, and TensorBoard's "step" is often the epoch. */
#pragma once

#include "scores/series/series.h"

/* Where a series' samples get their epochs from. */
typedef struct {
    enum { EPOCHS_OWN, EPOCHS_FROM_STEPS, EPOCHS_FROM_INDEX } basis;
    double shift;
} epoch_rule;

/* `guide` is the log's series that shows its epochs best; it may be NULL. */
epoch_rule align_epochs(const series *from_file, const series *guide);
score_position align_position(epoch_rule rule, score_position at, int64_t index);

/* Makes `merged` one series out of a file's and the log's of the same score; the log's may be NULL.
 * The one that covers more gives the points, and the file the value of each point that it has.
 * `merged` keeps its own array of samples. The file's take their serials from `guide`, if any. */
void align_merge(series *merged, const series *from_file, const series *from_log, epoch_rule rule,
                 const series *guide);
/* What `merged` has for the log's sample with that value, the nearest to `at`; else that value. */
double align_exact(const series *merged, const series *from_log, score_position at, double value);
