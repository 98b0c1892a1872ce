/* The state of prose.c's walk along a line, which counter_roles.c consults too. */
#pragma once

#include "scores/meaning/field_map.h"
#include "scores/meaning/tokens.h"

/* Neighbouring words, from `first` up to `end`. {0} is none. */
typedef struct {
    const token *first, *end;
    word_traits traits;
} phrase;

/* The walk along a line. */
typedef struct {
    field_map *map;
    const token *first, *end;
    phrase name;     /* the words that the next number would belong to */
    phrase waiting;  /* a score whose value comes later: "loss at step 3: 0.2" */
    phrase scored;   /* the last score that got its value */
    phrase subject;  /* what "value" stands for: {"name": "loss", "value": 0.2} */
    bool reported;   /* the line has given a score */
    bool warned;     /* it is a warning */
    bool linked;     /* ":", "=" or "is" stands before the next number */
    bool bracketed;  /* "(" or "[" does */
    bool bare_batch; /* a fraction with no name stands for the batch */
    word_traits phase;
    word_traits scored_phase; /* that of the last score */
    size_t words, literals;
    size_t words_at_counter;
    bool staged;        /* a word such as "fold" has been passed */
    bool done;          /* a word such as "completed" has been passed */
    bool lists_losses;  /* "Losses:" has come, so unknown names are those of terms */
    bool has_list;      /* a loss had a list of values: its terms, or its history */
    bool has_record;    /* a score such as best_loss came before any other */
    bool has_labels;    /* words without a number, or a record's end, have followed a score */
    bool sets_interval; /* its step is named as "eval_step=500" is, which with no score is a setting
                         */
    bool configures;    /* it opens with a word such as "args:" */
} walk;

static inline size_t phrase_length(const phrase *p) {
    return (size_t)(p->end[-1].text + p->end[-1].length - p->first->text);
}

static inline bool phrase_is_score(const phrase *p) {
    return p->first && names_is_score(p->traits);
}
