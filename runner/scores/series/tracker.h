/* Reads each line in the light of those before it: the epoch that a header announced, the
 * validation pass that has begun, the bar that is being drawn. */
#pragma once

#include "scores/series/counts.h"
#include "scores/series/progress.h"
#include "scores/series/record.h"

/* What one stream's earlier lines said. */
typedef struct {
    score_position at;
    double scored_epoch; /* of the last line with scores */
    double summed_epoch; /* that the last loss without a step or bar was in, if of training */
    counter_style style;
    bool epoch_over;      /* "Completed epoch 3" came, so the next loss belongs to epoch 4 */
    bool epoch_with_loss; /* the epoch was last named beside a loss, perhaps to sum it up */
    heading_kind heading;
    word_traits heading_phase;
    unsigned heading_lines;   /* how many more it holds for */
    bool introduced;          /* the line before was a heading that ends in a colon */
    bool in_recap;            /* the indented lines under "Best model:" go on */
    bool in_record;           /* so do those of a record of earlier epochs */
    uint64_t epoch_template;  /* of the last line that named the epoch */
    uint64_t header_template; /* that one, as it was at the last training loss */
    score_position labelled;  /* of the last training loss whose label was taken for its step */
    uint64_t last_label, last_name_bits; /* of the line before, unless that was one class's */
    uint64_t part;                       /* as in line_entry */
    int64_t client;                      /* ... */
    bool hint_trains;      /* the last training loss came under a name such as "test_run" */
    uint64_t first_line;   /* a hash of its template; 1 if the log opens with scores */
    uint64_t first_ending; /* and of its last characters */
    word_traits carried;   /* the phase of the scores just above, if a word of its own named it */
    int64_t carried_since; /* the serial of that word's line */
    bool carried_batches;  /* it is a bar, or counts batches */
    bool lists_training;   /* bare scores have followed the training's in that way */
    bool under_frame;
    bool labels_are_ranks;
    bool names_held_out;    /* the scores under the heading say themselves that they are held out */
    bool repeats_epoch;     /* a line under it has named an epoch whose loss has come already */
    bool evaluated;         /* the last scores said themselves that they are held out */
    bool validated;         /* they were held out, whatever said so */
    bool retests;           /* the heading is a test's, and came right after a validation */
    bool tests_to_validate; /* this log heads its validation so */
    bool heads_training;    /* this log puts headings over training too */
    uint64_t loss_template; /* of the last training loss's line */
    progress_share bar;     /* the last bar that showed a training loss */
    bool count_follows;     /* that bar has no count, but one may be written back into it */
} tracker_context;

typedef struct {
    series_set set;
    progress_state progress;
    const char *format;  /* of the first line that had scores */
    int64_t advanced_at; /* where the last line ends that moved training on */
} tracker;

tracker tracker_new(score_detail detail);
tracker_context tracker_context_new(void);
/* Whether the line is a point; if so it is filled in, with values that lie in the result. */
bool tracker_take(tracker *t, tracker_context *context, size_t stream, const parsed_line *r,
                  record_result *result, score_point *point);
/* Moves a copy of the progress as an unfinished line would, and gives the loss that it shows. */
opt_real tracker_preview(const tracker *t, const tracker_context *context, size_t stream,
                         const parsed_line *r, progress_state *ahead);
