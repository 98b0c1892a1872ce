/* Every series of a log, and which of them is the training loss. It takes each line's values at the
 * position that the tracker gives, and sees to it that a redrawn bar, a step that several ranks
 * repeat and a step that a resumed run replays each count once. */
#pragma once

#include "scores/meaning/parser.h"
#include "scores/series/series.h"

enum { LEDGER_MOST_SERIES = 256, LEDGER_MOST_TIMERS = 1024 };

typedef struct {
    score_detail detail;
    series *series[LEDGER_MOST_SERIES];
    size_t count;
    series *loss; /* of the candidates, the one with the most points */
    score_timer *timers;
    size_t timer_count;
    bool names_dropped;

    unsigned revision; /* changes when another series may have become the metric */
    int64_t serial;
    int64_t lap_start; /* the serial at which the counters last started afresh for a new stage */
    series trace;      /* every redrawing of the loss, while one bar is all that there is */
    unsigned attempt;
    bool stage_announced; /* since the last loss */
    bool at_end;          /* the last loss came at its counters' totals */
} ledger;

/* One line's values, with all that the tracker knows about them. */
typedef struct {
    const reading *reading;
    score_position at;
    series_source source;
    word_traits held_out; /* the phase that earlier lines put it in, or 0 */
    bool own_epoch, own_step;
    bool count_complete; /* its step or batch has reached the total beside it */
    bool at_end;         /* it is of the last epoch or, without epochs, of the last step */
} ledger_entry;

/* What became of a line's values. */
typedef struct {
    score_value values[PLAN_MOST_FIELDS];
    size_t count;
    series *loss; /* the candidate that took its loss, or NULL */
    double loss_value;
    bool redraws;   /* it replaced the last point */
    bool concludes; /* it is a full bar with new validation scores */
    bool advances;  /* training has moved on */
} ledger_receipt;

static inline step_habit ledger_steps(const ledger *l) {
    return l->loss ? l->loss->steps : STEPS_UNKNOWN;
}

void ledger_free(ledger *l);
/* The receipt must be empty. */
void ledger_record(ledger *l, const ledger_entry *entry, ledger_receipt *receipt);
void ledger_add_timer(ledger *l, const char *name, size_t length, double seconds, opt_real joules);
/* Gives an epoch that was announced only at its end to the newest samples, which have none. */
void ledger_name_epoch(ledger *l, double epoch);
/* For when the numbers that were taken for steps prove to be none. */
void ledger_forget_steps(ledger *l);
/* Whether that position is later than the last loss's, if there is one. */
bool ledger_is_past_loss(const ledger *l, score_position at);

/* What "best" goes by: the series that answers to `wanted`, else the validation loss, else the
 * loss. NULL if there is none yet. */
const series *ledger_metric(const ledger *l, const char *wanted);
/* The validation score most worth showing, or NULL. */
const series *ledger_headline(const ledger *l);
