/* What the numbers of a line mean. A plan follows from the line's outline, and from the header
 * above it if it is a table's row. */
#pragma once

#include "scores/meaning/names.h"
#include "scores/scan/numeral.h"

enum { PLAN_NONE = -1, PLAN_MOST_FIELDS = 256 };

typedef enum {
    ROLE_EPOCH,
    ROLE_EPOCHS, /* a counter's total follows the counter */
    ROLE_STEP,
    ROLE_STEPS,
    ROLE_BATCH, /* a count that starts afresh: batches of an epoch, or a bar's */
    ROLE_BATCHES,
    ROLE_RANK,
    ROLE_SET_EPOCHS, /* totals from a dump of settings */
    ROLE_SET_STEPS,
    ROLE_SECONDS, /* a timer's */
    ROLE_JOULES,
    ROLE_LABEL, /* opens a line that has no counter: a step if it keeps rising, else a rank */
    ROLE_COUNT
} plan_role;

/* A line without scores can say what those on the next lines are. */
typedef enum { HEADING_NONE, HEADING_TRAINING, HEADING_HELD_OUT, HEADING_RECAP } plan_heading;

typedef struct {
    char name[SCORE_NAME_SIZE];
    name_kind kind;
    word_traits phase; /* by its name, else by the words before it */
    bool validation;
    bool whole;
    bool mean_follows; /* the next number is its mean so far */
    int number;        /* which of the line's numbers it is */
    int divisor;       /* as in 9870/10000; or PLAN_NONE */
    int addends;       /* how many of the numbers after it are further parts of it */
    /* The tracker's note of the series that it went to, which saves a search by name. */
    struct series *series;
} plan_field;

typedef struct {
    const char *format;
    int roles[ROLE_COUNT]; /* which of the line's numbers plays each, or PLAN_NONE */
    plan_field *fields;
    size_t field_count;
    int loss;          /* the field that is the training loss, or PLAN_NONE */
    word_traits phase; /* the last that the line names */
    plan_heading heading;
    bool bar;
    bool labelled;    /* words stand before the bar */
    bool ends_epoch;  /* "Completed epoch 3" */
    bool opens_stage; /* "Fold 2" */
    bool may_recall;  /* "[Best]" marks it: it is news, or else about an earlier moment */
    bool scored;      /* some field is known to be a score */
    bool validates;   /* some field is a validation score */
    bool trusted;     /* the user's pattern named the fields, so all are scores */
    bool certain;     /* a format's rule named the loss, so no other line's can be it */
} line_plan;

line_plan plan_new(void);
void plan_free(line_plan *plan);

static inline bool plan_has(const line_plan *plan, plan_role role) {
    return plan->roles[role] != PLAN_NONE;
}

static inline bool plan_has_counter(const line_plan *plan) {
    return plan_has(plan, ROLE_EPOCH) || plan_has(plan, ROLE_STEP) || plan_has(plan, ROLE_BATCH);
}

/* `numbers` are those of a line that has the field's plan. */
double plan_value(const plan_field *field, const numeral *numbers);
/* The role that a name such as global_step or max_epochs gives its number, or ROLE_COUNT. */
plan_role plan_role_named(const char *text, size_t length);
/* Each of these keeps what the line said first. `total` may be PLAN_NONE. */
void plan_set_counter(line_plan *plan, plan_role role, int number, int total);
/* NULL if the name is taken or there are too many. */
plan_field *plan_add_field(line_plan *plan, const char *text, size_t length, word_traits phase,
                           int number);
/* A counter or a field, as the name says. */
void plan_add_named(line_plan *plan, const char *text, size_t length, word_traits phase, int number,
                    int total);
/* Once all is added: drops what is no score after all, and picks the loss. */
void plan_settle(line_plan *plan);
/* Of a dump of settings or a look back, only the totals hold. */
void plan_keep_only_totals(line_plan *plan);
