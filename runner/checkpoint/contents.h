/* What a file holds, told from its bytes whatever it is called: a model or something else, and the
 * step or epoch that the trainer stored in it. Nothing is run or loaded, and only headers are read.
 * A file that is still being written may tell less than it will. */
#pragma once

#include "base/number.h"
#include "checkpoint/verify.h"

/* A folder is the last of these that any of its files is. */
typedef enum {
    CONTENT_UNKNOWN, /* a format of the trainer's own, or nothing telling in it */
    CONTENT_TEXT,    /* a log, a table or settings; or a toy's save */
    CONTENT_DATA,    /* pictures, data sets, predictions, statistics, event files */
    CONTENT_ARRAYS,  /* tensors whose names, if any, are neither a model's nor data's */
    CONTENT_STATE,   /* what goes with a model: an optimizer, a scheduler, a replay buffer */
    CONTENT_MODEL,   /* weights, alone or with more */
} content_kind;

/* The figure that a trainer chooses its own best by. */
typedef struct {
    char metric[64];
    bool maximise;
    opt_real value; /* finite */
} trainer_score;

typedef struct {
    content_kind kind;
    bool has_optimizer;
    /* As stored, so counted from 0 or from 1 as the trainer pleases. Never negative. */
    opt_int step;
    opt_real epoch;
    /* The save that the trainer held to be its best when it wrote this one, as it spelled the path:
     * Hugging Face's best_model_checkpoint, Lightning's best_model_path. Else "". */
    char best[1024];
    /* Of `best` if there is one, else of this save: Lightning's best_model_score, timm's metric. */
    trainer_score score;
} checkpoint_contents;

checkpoint_contents checkpoint_inspect(const checkpoint_source *source);
/* A file, a folder or a set. Of a folder it reads up to 32 files. */
checkpoint_contents checkpoint_inspect_files(const checkpoint_files *files);
/* The same on this host's disks; unknown if it cannot be read. */
checkpoint_contents checkpoint_inspect_path(const char *path);
