/* What the words of a log, and the names built from them, are known to mean. */
#pragma once

#include "scores/reader.h"

/* A name's traits are those of all its words together: val_loss_every is VALID, LOSS and SETTING.
 */
typedef enum {
    WORD_TRAIN = 1 << 0,
    WORD_VALID = 1 << 1,
    WORD_TEST = 1 << 2,
    WORD_LOSS = 1 << 3,
    WORD_COST = 1 << 4,     /* a loss to some, a time to others */
    WORD_LOWER = 1 << 5,    /* a score that should fall: rmse */
    WORD_HIGHER = 1 << 6,   /* one that should rise: accuracy */
    WORD_NEUTRAL = 1 << 7,  /* changes nothing: average */
    WORD_SETTING = 1 << 8,  /* makes a name no score: scale, every, time */
    WORD_RECORD = 1 << 9,   /* of an earlier moment: best */
    WORD_SHADOW = 1 << 10,  /* of another model than the one being trained: ema */
    WORD_EPOCH = 1 << 11,   /* counters */
    WORD_STEP = 1 << 12,    /* ... */
    WORD_BATCH = 1 << 13,   /* ... */
    WORD_RANK = 1 << 14,    /* ... */
    WORD_FILLER = 1 << 15,  /* never part of a name: with, INFO */
    WORD_PLACE = 1 << 16,   /* puts off a name's value: loss *at* step 3: 0.2 */
    WORD_LINK = 1 << 17,    /* joins a name to its value: is */
    WORD_WRAPPER = 1 << 18, /* stands around a value: tensor */
    WORD_ASIDE = 1 << 19,   /* what follows is no report: saving */
    WORD_DONE = 1 << 20,    /* completed */
    WORD_LITERAL = 1 << 21, /* a value in a config: None */
    WORD_WARNING = 1 << 22,
    WORD_RATE = 1 << 23,     /* a setting, unless it is a score's: error rate */
    WORD_CONFIG = 1 << 24,   /* opens a dump of settings: args */
    WORD_MEASURE = 1 << 25,  /* a score that is not computed while training: FID, BLEU */
    WORD_NEGATIVE = 1 << 26, /* minus a score, or a score of the negative class */
    WORD_UNKNOWN = 1 << 27,

    WORD_HELD_OUT = WORD_VALID | WORD_TEST,
    WORD_PHASE = WORD_TRAIN | WORD_HELD_OUT,
    WORD_SCORE = WORD_LOSS | WORD_LOWER | WORD_HIGHER,
    WORD_COUNTER = WORD_EPOCH | WORD_STEP | WORD_BATCH,
} word_trait;

typedef unsigned word_traits;

/* From the least to the most fit to stand for the loss. */
typedef enum {
    NAME_OTHER,      /* lr, loss_scale, best_acc */
    NAME_UNFAMILIAR, /* may be a score */
    NAME_HIGHER,
    NAME_LOWER,
    NAME_PART_LOSS, /* box_loss */
    NAME_SOME_LOSS, /* train_loss, avg_cost */
    NAME_LOSS,      /* loss, total_loss */
} name_kind;

/* Of one word, or of all the words in a name such as valLoss, val/loss or "val loss". */
word_traits names_traits(const char *text, size_t length);
name_kind names_kind(word_traits traits);

static inline bool names_is_score(word_traits traits) {
    return names_kind(traits) >= NAME_HIGHER;
}

/* Writes runner's spelling: small letters, with "_" for spaces and dashes. If `phase` is a held-out
 * one that the name does not tell itself, "val_" or "test_" goes before it. */
void names_spell(char name[SCORE_NAME_SIZE], const char *text, size_t length, word_traits phase);

/* These take names in runner's spelling. Spaces divide the `parts`, any of which is sought. */
bool names_mention(const char *name, const char *parts);
/* A reinforcement learner's reward or return; not the implicit rewards of preference tuning. */
bool names_is_reward(const char *name);
bool names_is_mean(const char *name);

static inline bool names_is_gradient_norm(const char *name) {
    return names_mention(name, "norm");
}

enum { NAMES_SAME = 4 };

/* How well a name answers to what a user asked for: 0 not at all, more for better. So "eval/loss"
 * and "Validation Loss" both find val_loss, and "acc" finds val_acc if there is no acc. */
int names_likeness(const char *wanted, const char *name);
