/* What the names inside a file say about it. Only checkpoint/ uses this. */
#pragma once

#include "checkpoint/contents.h"
#include "checkpoint/format.h"

typedef enum {
    ROLE_NONE,
    ROLE_PARAMETER, /* "layer1.conv.weight" */
    ROLE_MODEL,     /* "state_dict" */
    ROLE_MODULE,    /* only a torch.nn.Module, or its state_dict, has it */
    ROLE_OPTIMIZER, /* "param_groups" */
    ROLE_STATE,     /* "base_lrs", "rng_state" */
    ROLE_DATA,      /* "logits" */
    ROLE_PROGRESS,  /* holds the counters: "meta" */
    ROLE_MAIN_STEP, /* wins over another step */
    ROLE_STEP,
    ROLE_EPOCH,
    ROLE_BEST,       /* a path */
    ROLE_BEST_SCORE, /* without which Lightning's best is only its latest */
    ROLE_SCORE,      /* timm's figure for this save, */
    ROLE_METRIC,     /* and what that is */
} key_role;

key_role clue_role(const char *key);

enum {
    CLUE_ARRAYS = 1,
    CLUE_MODEL = 2,
    CLUE_OPTIMIZER = 4,
    CLUE_STATE = 8,
    CLUE_DATA = 16,
};

typedef struct {
    unsigned flags;
    opt_int step;
    opt_real epoch;
} clues;

/* Notes an array of that name, in a format that has no nesting. */
void clues_add_array(clues *found, const char *name);
void clues_add_number(clues *found, key_role role, double number);
/* Fills in all but the best. A kind that is already there stays if the clues tell none. */
void clues_conclude(const clues *found, checkpoint_contents *contents);

/* These read from the cursor to `end`. The first yields the number of the storage that holds the
 * score, if that is a tensor. */
opt_int inspect_pickle(cursor *c, int64_t end, checkpoint_contents *contents);
void inspect_json(cursor *c, int64_t end, checkpoint_contents *contents);
void inspect_zip(cursor *c, checkpoint_contents *contents);
