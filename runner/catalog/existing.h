/* What a checkpoint folder holds before a run uses it. */
#pragma once

#include "catalog/scope.h"

typedef struct {
    char *name; /* below checkpoint.dir */
    checkpoint_shape shape;
    checkpoint_kind kind;
    checkpoint_part part;
    opt_int epoch, step; /* inside it */
    /* Something shows that a training saved it, and that it is no model to start from. */
    bool is_earlier_save;
} existing_checkpoint;

typedef struct {
    existing_checkpoint *items; /* the least far first */
    size_t count;
    size_t models; /* how many of them are no optimizer's file */
} existing_list;

#define AUTO_EXISTING AUTO(existing_free) existing_list

/* Those of a listing that are checkpoints. */
existing_list existing_among(const catalog_scope *scope, const checkpoint_listing *listing);
void existing_free(existing_list *list);

/* Says that `count` checkpoints are in the way, and what can be done. Returns false. */
bool ckpt_refuse_existing(const char *dir, size_t count, const char *newest, errinfo *err);
/* For a new run: fails if there are checkpoints and checkpoint.existing is `fail`. Where it is
 * `resume`, *resume_from gets the path of the newest that is not plainly broken, else NULL. */
bool ckpt_check_existing(const settings *resolved, char **resume_from, errinfo *err);
