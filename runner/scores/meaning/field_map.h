/* What the numbers of a line mean. A field map follows from the line's template, and from the
 * header above it if it is a table's row. */
#pragma once

#include "scores/meaning/names.h"
#include "scores/scan/numeral.h"
#include "scores/verdict.h"

enum { NO_INDEX = -1, MOST_FIELDS = 256 };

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
} number_role;

/* A line without scores can say what those on the next lines are. */
typedef enum { HEADING_NONE, HEADING_TRAINING, HEADING_HELD_OUT, HEADING_RECAP } heading_kind;

typedef struct {
    char name[SCORE_NAME_SIZE];
    name_kind kind;
    word_traits phase; /* by its name, else by the words before it */
    bool validation;
    bool whole;
    bool mean_follows; /* the next number is its mean so far */
    bool is_mean;      /* and it is that mean which counts */
    int number;        /* which of the line's numbers it is */
    int divisor;       /* as in 9870/10000; or NO_INDEX */
    int addends;       /* how many of the numbers after it are further parts of it */
    /* The tracker's note of the series that it went to, which saves a search by name. */
    struct series *series;
} mapped_field;

typedef struct {
    const char *format;
    int roles[ROLE_COUNT]; /* which of the line's numbers plays each, or NO_INDEX */
    mapped_field *fields;
    size_t field_count;
    int repeated_losses; /* how often a loss's name came again */
    int loss;            /* the field that is the training loss, or NO_INDEX */
    word_traits phase;   /* the last that the line names */
    heading_kind heading;
    uint64_t label;       /* a hash of the unknown word in "otter: precision 0.5"; else 0 */
    uint64_t subject;     /* of the unknown words before its scores, which may name a model */
    int subject_number;   /* the 3 of "model 3" there; or NO_INDEX */
    int percent_number;   /* the 97 of "[310/320 (97%)]"; or NO_INDEX */
    int inner_number;     /* the 9 of "iteration 2 step 9", which may count within a step */
    int client_number;    /* the 3 of "client 3"; or NO_INDEX */
    bool of_server;       /* it names the global model or a round, and no client */
    word_traits hint;     /* a phase in what may be only a logger's or a run's name: "cifar_val:" */
    bool heads_part;      /* it is only a name, set as a heading: "--- otter ---", "Class 3:" */
    uint64_t name_bits;   /* a bit for each score's name, by its hash */
    line_verdict verdict; /* why it has no scores, if its words tell */
    bool is_frame;        /* of a traceback, so that source code may follow */
    bool bar;
    bool labelled;       /* words stand before the bar */
    bool ends_epoch;     /* "Completed epoch 3" */
    bool introduces;     /* it ends in a colon */
    bool opens_stage;    /* "Fold 2" */
    bool may_recall;     /* "[Best]" marks it: it counts only if its position is new */
    bool may_be_setting; /* it says "epoch: 15", as a list of settings does too */
    bool episodic;       /* its step counts episodes, each of which may have many reports */
    bool tentative; /* only unknown names could be scores: after training has begun, and if held out
                     */
    bool scored;    /* some field is known to be a score */
    bool validates; /* some field is a validation score */
    bool trusted;   /* the user's pattern named the fields, so all are scores */
    bool certain;   /* a format's rule named the loss, so no other line's can be it */
} field_map;

field_map field_map_new(void);
void field_map_free(field_map *map);

static inline bool field_map_has(const field_map *map, number_role role) {
    return map->roles[role] != NO_INDEX;
}

static inline bool field_map_has_counter(const field_map *map) {
    return field_map_has(map, ROLE_EPOCH) || field_map_has(map, ROLE_STEP) ||
           field_map_has(map, ROLE_BATCH);
}

static inline uint64_t field_map_inner(const field_map *map, const numeral *numbers) {
    return map->inner_number == NO_INDEX ? 0 : numbers[map->inner_number].digits;
}

uint64_t field_map_hash(const char *text, size_t length);
/* Of a meter, "0.3 (0.4)", the second number; but not of "0.3 (+0.1)". */
double field_map_mean(const numeral *value);
/* `numbers` are those of a line that has the field's template. */
double field_map_value(const mapped_field *field, const numeral *numbers);
/* The role that a name such as global_step or max_epochs gives its number, or ROLE_COUNT. */
number_role field_map_role_named(const char *text, size_t length);
bool field_map_names_episode(const char *text, size_t length);
/* Each of these keeps what the line said first. `total` may be NO_INDEX. */
void field_map_set_counter(field_map *map, number_role role, int number, int total);
/* NULL if the name is taken or there are too many. */
mapped_field *field_map_add_field(field_map *map, const char *text, size_t length,
                                  word_traits phase, int number);
/* A counter or a field, as the name says. */
void field_map_add_named(field_map *map, const char *text, size_t length, word_traits phase,
                         int number, int total);
/* Once all is added: drops what is no score after all, and picks the loss. */
void field_map_settle(field_map *map);
/* Drops the scores for that reason. Of the counters, only totals from settings hold. */
void field_map_reject(field_map *map, line_verdict reason);
