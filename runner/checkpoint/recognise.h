/* Whether a file or folder is a checkpoint. The evidence, strongest first: checkpoint.pattern, its
 * contents, its name, and where it lies. */
#pragma once

#include "checkpoint/contents.h"
#include "checkpoint/names.h"
#include "checkpoint/scan.h"

/* Stored by name. */
typedef enum {
    KIND_CERTAIN,
    KIND_POSSIBLE, /* "ckpt-3.json": it counts only where none is certain */
    KIND_GUESSED,  /* the same for "run_30.xyz", which is never removed either */
    KIND_NONE,
} checkpoint_kind;

typedef struct {
    const char *path;
    const char *below;   /* the end of the path that the trainer or its user chose for it */
    const char *pattern; /* checkpoint.pattern, or NULL */
    bool expected;       /* it is in a folder that is meant for checkpoints */
    bool written;        /* by this run */
    bool in_project;
    bool after_training; /* had begun, so that "pretrained.pt" is its result */
} checkpoint_site;

typedef struct {
    checkpoint_kind kind;
    checkpoint_part part;
    checkpoint_contents inside;
} checkpoint_identity;

checkpoint_identity checkpoint_recognise(const checkpoint_site *site, const checkpoint_tree *tree);

/* Pictures, sound, logs and code, by the name alone. */
bool checkpoint_is_by_product(const char *path);
/* Predictions, caches and statistics, likewise. */
bool checkpoint_is_named_as_data(const char *path);
/* A folder's name can mislead: "42" may be a seed's, with checkpoints in it, and "epoch_3" may hold
 * that epoch's sample images. */
bool checkpoint_folder_is_one(const char *name, const checkpoint_tree *tree);
/* Whether a file of that name shows its folder to be a checkpoint, whatever that is called. */
bool checkpoint_marks_folder(const char *path);
/* Whether its name or folder is that of a model that training starts from. */
bool checkpoint_looks_like_input(const char *below);
