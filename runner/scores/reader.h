/* The one streaming reader of trainers' output. Bytes go in, in pieces of any size; the result
 * does not depend on where they were cut, and memory does not grow with the log.
 *
 * Beside the rules of docs/scores.md, these settle what a line leaves open:
 * - 10k, 1,000, 1'000 and 1 000 are counts. A step of 1.000 is a thousand beside a decimal comma or
 *   after a step such as 500. A score of 2,345 is 2.345 after a semicolon, else 2345; 0,345 and
 *   2,34 always have a decimal comma. The Unicode minus sign is a minus.
 * - In "100: loss 0.9" and "[100] loss 0.9" the first number is the step while it rises. If it
 *   repeats or falls it is a rank's label, and the log has no steps.
 * - A file holds a second run where its first line comes again and the counters go back.
 * - A carriage return redraws a line, unless that is a dict or JSON, or it is the file's line
 * ending.
 * - A loss column that holds a list, as DeepXDE's does, gives the sum. VITS's loss is its mel loss.
 * - One batch's validation score stands in for a missing whole pass's. Keras's event files count
 *   epochs from 1, as it prints them. A running mean of rewards starts at the tenth episode.
 * - The pace comes from about the last minute, or from the last 32 reports if those take longer. */
#pragma once

#include "base/error.h"
#include "base/number.h"

#include <stddef.h>

typedef struct score_reader score_reader;

typedef struct {
    const char *name; /* "loss", "lr", "val_accuracy" */
    double value;
    bool validation;
} score_value;

/* What the trainer reported at one moment. Borrowed for the length of the callback. A progress bar
 * is reported once, at its final redraw; a line that only opens or closes an epoch has no values.
 */
typedef struct {
    opt_real epoch;
    opt_int step;
    opt_real loss; /* the training loss */
    const score_value *values;
    size_t value_count;
    bool names_place;      /* its line gives the epoch or step itself */
    const char *metric;    /* what "best" goes by so far; "" if nothing does */
    bool same_metric;      /* as at the point before, even if another source now spells it */
    opt_real metric_value; /* if this point reports it */
    size_t stream;
    int64_t offset; /* where its line ends, in that stream since the last restart */
    /* For a point of a score file, which has no place in the log: */
    opt_real written; /* the Unix time that the file gives it */
    bool held_back;   /* it came together with others, so its arrival says nothing of its time */
} score_point;

/* At least so many of the newest values of a series are never thinned. */
enum { SCORE_WHOLE_TAIL = 256 };

/* How much of each series scores/history.h can give afterwards. */
typedef enum {
    SCORE_KEEP_CURVE,  /* enough for a curve */
    SCORE_KEEP_EPOCHS, /* the last values of every epoch */
    SCORE_KEEP_ALL,    /* every value, up to millions: here memory does grow with the log */
} score_detail;

/* Any field may be left zero. */
typedef struct {
    const char *pattern; /* score.pattern */
    const char *metric;  /* score.metric */
    const char *goal;    /* score.goal: "min" or "max" */
    opt_int epochs;      /* training.epochs */
    opt_int steps;       /* training.steps */
    void (*on_point)(void *context, const score_point *point);
    void *context;
    score_detail detail;
} score_options;

enum { SCORE_NAME_SIZE = 64, SCORE_RECENT = 16 };

/* Where training stands now, a bar that is still being redrawn included. */
typedef struct {
    const char *format; /* static; NULL while nothing is recognised */
    int64_t loss_points;
    opt_real first_loss, last_loss;
    opt_real epoch;
    opt_int step;
    opt_int total_epochs, total_steps;
    opt_real fraction; /* of the whole training, 0 to 1 */
    opt_real steps_per_second, eta;
    char metric[SCORE_NAME_SIZE]; /* what "best" goes by; empty if nothing has been seen */
    bool maximise;
    opt_real latest, best; /* of that metric */
    opt_real best_epoch;
    opt_int best_step;
    char headline[SCORE_NAME_SIZE]; /* the validation score to show beside the loss, or empty */
    opt_real headline_value;
    bool in_bar;        /* a progress bar is being drawn, whose point is yet to come */
    int64_t nan_points; /* how many of the latest training losses in a row are not finite */
    double recent[SCORE_RECENT]; /* the loss curve so far, thinned, for a sparkline */
    size_t recent_count;
    int64_t ambiguous_lines; /* that had two readings, and so gave no score */
    int64_t advanced_at;     /* where in its stream the last line ends that moved training on */
} score_progress;

/* Fails, with ERROR_USAGE, only for a bad pattern. */
score_reader *score_reader_new(const score_options *options, errinfo *err);
void score_reader_free(score_reader **reader);

/* Streams are numbered from 0 up: each rank's log and each score.file is one, with lines and
 * table headers of its own. A score that several streams repeat counts once. */
void score_reader_feed(score_reader *reader, size_t stream, const char *bytes, size_t count);
/* Tells the time at which everything fed so far had been written. Pace and ETA come from these. */
void score_reader_set_time(score_reader *reader, double seconds);
/* The output is complete: a last line without an ending counts, unless it breaks off in a number.
 */
void score_reader_finish(score_reader *reader);
/* A new attempt follows, on fresh streams. The steps that it replays replace the old ones. */
void score_reader_restart(score_reader *reader);
score_progress score_reader_progress(score_reader *reader);
