/* What a name says: whether it is a checkpoint's, and where it stands among others. Pure functions.
 * A `name` is a path below the checkpoint folder, such as "version_0/epoch=3-step=400.ckpt". */
#pragma once

#include "base/memory.h"
#include "base/number.h"

/* Hidden, or marked as unfinished: ".x", "x.tmp", "x.part", "tmp-checkpoint-5". Only the last part
 * of the path is looked at. Such a folder is not searched either. */
bool checkpoint_name_is_temporary(const char *name);

typedef enum {
    NAME_OTHER,      /* no checkpoint; search it if it is a folder and not temporary */
    NAME_POSSIBLE,   /* "ckpt-3.json": counts only where no name is certain */
    NAME_CHECKPOINT, /* a folder is then one checkpoint, with all below it */
} checkpoint_name_kind;

/* `pattern` is checkpoint.pattern, or NULL for the usual names. A pattern with a slash is matched
 * against the whole name, any other against its last part. A ".gz" at the end is allowed for. */
checkpoint_name_kind checkpoint_name_classify(const char *name, bool is_folder,
                                              const char *pattern);

/* The same for the prefix of a set. */
bool checkpoint_name_is_set(const char *prefix, const char *pattern);

typedef struct {
    opt_int epoch;  /* labelled as one: "epoch=3", "ep3" */
    opt_int step;   /* labelled as one: "step_400", "iter400" */
    opt_int number; /* the step, else the epoch, else a counter, else the last number */
    bool counts;    /* the number is plainly a counter, as in "model19" but not in "resnet50" */
} checkpoint_numbers;

checkpoint_numbers checkpoint_name_numbers(const char *name);
/* Whether it looks like a by-product ("best.pt", a final "model.safetensors"), which is resumed
 * from only if there is nothing else. */
bool checkpoint_name_is_export(const char *name);
/* Whether it looks like a log, which stays open and growing beside the checkpoints. */
bool checkpoint_name_is_log(const char *name);

/* What the names of one sequence of saves share: "model#.bin". For the caller to free. */
NEVER_NULL char *checkpoint_name_series(const char *name);

typedef struct {
    const char *name;
    double modified;
    size_t index; /* the caller's own */
} checkpoint_rank;

/* Oldest first. Within a series the numbers decide, so model9 comes before model19 whatever their
 * times; between series, and between equal numbers, the time does. */
void checkpoint_sort(checkpoint_rank *items, size_t count);
