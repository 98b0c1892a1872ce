/* The values of one name over time, in bounded memory. */
#pragma once

#include "scores/history.h"
#include "scores/meaning/names.h"

static const score_position NOWHERE = {NAN, -1};

static inline bool series_is_placed(score_position at) {
    return at.step >= 0 || !isnan(at.epoch);
}

/* What kind of line a training loss comes from. One name can come from several, such as each
 * step's line and each epoch's summary, and those must not be mixed. Later ones are preferred. */
typedef enum { ORIGIN_NONE, ORIGIN_BAR, ORIGIN_SUMMARY, ORIGIN_STEP } series_origin;

/* How a series bears on reinforcement learning. */
typedef enum { REWARD_NONE, REWARD_EPISODE, REWARD_MEAN, REWARD_DERIVED_MEAN } reward_kind;

/* A running mean that runner derives is over so many rewards, and starts at half as many. */
enum { REWARD_WINDOW = 20 };

/* Whether steps run on from one epoch to the next. */
typedef enum { STEPS_UNKNOWN, STEPS_RUN_ON, STEPS_RESTART } step_numbering;

/* Who printed a sample: a stream and, within it, a labelled rank. */
typedef struct {
    size_t stream;
    int64_t rank;
} series_writer;

static inline bool series_same_writer(series_writer a, series_writer b) {
    return a.stream == b.stream && a.rank == b.rank;
}

typedef struct series {
    char name[SCORE_NAME_SIZE];
    name_kind kind;
    word_traits phase;
    bool validation;
    series_origin origin; /* ORIGIN_NONE for all but the candidates for the training loss */
    bool uncounted;       /* of such a candidate: its lines have no counter */
    bool certain;         /* a format's rule says that it is the loss */
    bool doubtful;        /* it came from lines that could as well be settings */
    const char *format;

    bool episodic;  /* its lines count episodes */
    bool per_batch; /* its value is that of a validation pass's last batch, not of the pass */
    reward_kind reward;
    struct series *mean;          /* the running mean derived from episodes' rewards */
    double window[REWARD_WINDOW]; /* the latest of those rewards, by their index */

    bool leads;     /* its first line had a counter, or no other number before it */
    bool apart;     /* that line had no loss */
    bool stated;    /* a line that is no bar has given it */
    bool has_parts; /* headings have given it for one class or data set after another */
    bool lingers;   /* with no counter of its own, it has come twice at one position */
    bool came_back; /* a later value has been as high as the first */
    bool fell_back; /* a value has shown that it is no share which rises */

    step_numbering steps;
    int64_t highest_step;

    score_sample *samples;
    size_t count, capacity, limit;
    size_t thinned; /* so many of the first samples are what is left of more */
    int64_t stride; /* how many of those each pair stands for */
    int64_t total;  /* how many there would be without thinning */
    bool by_epoch;  /* only the last of each epoch is kept */

    /* Of a joined series. */
    bool from_file;
    const struct series *logged; /* the log's part in it, or NULL */

    /* Of the last sample. */
    series_writer writer;
    uint64_t subject, part; /* as in line_entry */
    uint64_t template_hash;
    unsigned attempt;
    bool open;            /* a redrawing may still replace it */
    int64_t not_finite;   /* how many values in a row, redrawn ones too, have not been finite */
    bool names_step_zero; /* its line did, which may also be an evaluation's first batch */
    bool of_client;
    bool hides_nan;  /* its trainer has printed 0 for a loss that was not finite */
    bool reported;   /* of the sources that have this score, it is the one that on_point gets */
    double line_sum; /* of its line's values, to know a repetition by */
    uint64_t inner;  /* what that line counted within its step */
} series;

static inline score_sample *series_last(const series *s) {
    return s && s->count ? &s->samples[s->count - 1] : NULL;
}

/* A doubtful series is used once it has so many points. */
enum { POINTS_TO_ESTABLISH = 3 };

static inline bool series_is_established(const series *s) {
    return s->count && (!s->doubtful || s->total >= POINTS_TO_ESTABLISH);
}

void series_append(series *s, score_position at, double value, int64_t serial);
/* Drops the samples from `count` on. `step` is the first one to be replayed: it tells how many of
 * those that were thinned away still count. */
void series_truncate(series *s, size_t count, int64_t step);
/* The first of the lowest or highest finite samples; NULL if none is finite. */
const score_sample *series_best(const series *s, bool highest);
/* Writes the means of up to `room` equal stretches, and returns how many. */
size_t series_sketch(const series *s, double *means, size_t room);
