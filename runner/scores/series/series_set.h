/* Every series of a log, and which of them is the training loss. */
#pragma once

#include "scores/meaning/parser.h"
#include "scores/series/series.h"

enum { MOST_SERIES = 256, MOST_TIMERS = 1024, SHORT_SERIES_LIMIT = 4 * SCORE_WHOLE_TAIL };

typedef struct {
    score_detail detail;
    series *series[MOST_SERIES];
    size_t count;
    series *loss; /* of the candidates, the one with the most points */
    score_timer *timers;
    size_t timer_count;
    bool names_dropped;

    unsigned revision; /* changes when another series may have become the metric */
    int64_t serial;
    int64_t stage_start; /* the serial at which the counters last started afresh for a new stage */
    int64_t reopened;    /* the next serial when the log's first line last came again */
    series trace;        /* every redrawing of the loss, while one bar is all that there is */
    unsigned attempt;
    bool stage_announced; /* since the last loss */
    bool is_table;        /* of a score file in CSV or JSON lines */
    bool in_summary;      /* the last line with scores repeated an earlier one */
    bool at_end;          /* the last loss came at its counters' totals */

    uint64_t turn; /* the two subjects of which one last went back over the other's losses */
    score_position turn_at;
    bool models_take_turns;
    int64_t client;   /* the first that had scores, as in line_entry */
    bool has_clients; /* another has had some since */
} series_set;

/* One line's values, with all that the tracker knows about them. */
typedef struct {
    const parsed_line *line;
    score_position at;
    series_writer writer;
    word_traits held_out; /* the phase that earlier lines put it in, or 0 */
    uint64_t subject;     /* a hash of what may name its model; else 0 */
    uint64_t part;        /* of the heading above it that may name a class or data set; else 0 */
    int64_t client; /* 1 more than the number of the federated client that it is about; else 0 */
    bool retests;   /* what it calls a validation's scores are the test set's */
    bool own_epoch, own_step;
    bool headed; /* its epoch is from a line like that which gave the last loss its epoch */
    bool names_step_zero;
    bool count_complete; /* its step or batch has reached the total beside it */
    bool at_end;         /* it is of the last epoch or, without epochs, of the last step */
} line_entry;

/* Whether it is a validation score only by what the lines before it said. */
static inline bool line_entry_holds_out(const line_entry *entry, const mapped_field *field) {
    return entry->held_out && field->kind != NAME_OTHER &&
           (!field->phase || (entry->retests && field->phase == WORD_VALID));
}

/* The last sample, if its position can be compared with a new one. */
static inline score_sample *series_set_last_of_stage(const series_set *set, const series *s) {
    score_sample *last = series_last(s);
    return last && last->serial >= set->stage_start ? last : NULL;
}

static inline step_numbering series_set_steps(const series_set *set) {
    return set->loss ? set->loss->steps : STEPS_UNKNOWN;
}

/* Negative if a is earlier than b; 0 if they are the same or nothing tells. */
static inline int series_set_compare(const series_set *set, score_position a, score_position b) {
    int by_step = a.step >= 0 && b.step >= 0 ? (a.step > b.step) - (a.step < b.step) : 0;
    if (by_step && series_set_steps(set) == STEPS_RUN_ON)
        return by_step;
    int by_epoch = (a.epoch > b.epoch) - (a.epoch < b.epoch);
    return by_epoch ? by_epoch : by_step;
}

void series_set_free(series_set *set);
/* Each of these gives the series that is there already, else a new one; NULL if there is no room.
 */
series *series_set_add(series_set *set, const series *wanted);
series *series_set_find(series_set *set, const line_entry *entry, mapped_field *field);
void series_set_add_timer(series_set *set, const char *name, size_t length, double seconds,
                          opt_real joules);
/* Gives an epoch that was announced only at its end to the newest samples, which have none. */
void series_set_name_epoch(series_set *set, double epoch);
/* For when the numbers that were taken for steps prove to be none. */
void series_set_forget_steps(series_set *set);
/* Whether that position is later than the last loss's, if there is one. */
bool series_set_is_past_loss(const series_set *set, score_position at);
