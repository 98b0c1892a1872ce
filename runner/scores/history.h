/* All that a reader has read, for curves, tables and reports. Replayed steps are replaced. A series
 * too long to keep is thinned to the lowest and highest value of each stretch, so spikes and the
 * best stay, as do its first sample and its newest ones. All is borrowed from the reader, until it
 * is fed again. */
#pragma once

#include "scores/reader.h"

#include <math.h>

/* Kept small, as there are many: an unknown epoch is NaN and an unknown step is negative. */
typedef struct {
    double epoch;
    int64_t step;
} score_position;

typedef struct {
    score_position at;
    double value;
    int64_t index;  /* how many of its series came before it */
    int64_t serial; /* orders the samples of all series; those of one line share it */
} score_sample;

typedef struct {
    const char *name;
    bool validation;
    bool from_file;
    const score_sample *samples; /* oldest first */
    size_t count;                /* never 0 */
    int64_t total;               /* before thinning */
    /* What a table of epochs goes by: the log's own samples, if a file's lie in no known epoch. */
    const score_sample *epoch_samples;
    size_t epoch_count;
} score_series;

/* A named timer's lines, summed. */
typedef struct {
    char *name;
    int64_t count;
    double seconds;
    opt_real joules;
} score_timer;

typedef enum { SCORE_BY_POINT, SCORE_BY_STEP, SCORE_BY_EPOCH } score_scale;

typedef struct {
    score_series *series; /* the training loss first, if there is one; then as they appeared */
    size_t count;
    const score_series *loss;   /* named "loss", whatever the log calls it; or NULL */
    const score_series *metric; /* what "best" goes by, or NULL */
    score_series trace; /* if one bar is the only point of the loss, its redrawings; else empty */
    const char *loss_source; /* what the log calls the loss */
    const score_timer *timers;
    size_t timer_count;
    score_scale scale;   /* what orders the samples best */
    int64_t epoch_steps; /* the highest step, if steps start afresh in each epoch; else 0 */
    bool from_zero;      /* the loss, or else the metric, begins in epoch 0 */
    bool names_dropped;  /* the log has more names than are kept */
} score_history;

#define AUTO_HISTORY AUTO(score_history_free) score_history

score_history score_reader_history(const score_reader *reader);
void score_history_free(score_history *history);

/* A sample's place along a curve, or NaN if it has none; and "step", "epoch" or "point". */
double score_history_x(const score_history *history, const score_sample *sample);
const char *score_history_x_name(const score_history *history);

/* Walks all series at once, as the rows of a table: one for each position or for each epoch. */
typedef struct {
    const score_history *history;
    bool by_epoch, has_epochs;
    size_t *next;
    score_position at;
    int64_t serial;   /* of the sample taken last */
    opt_real *values; /* one for each series */
} score_rows;

score_rows score_rows_new(const score_history *history, bool by_epoch);
void score_rows_free(score_rows *rows);
bool score_rows_next(score_rows *rows);

static inline opt_real score_epoch(score_position at) {
    return isnan(at.epoch) ? (opt_real){0} : known_real(at.epoch);
}

static inline opt_int score_step(score_position at) {
    return at.step < 0 ? (opt_int){0} : known_int(at.step);
}
