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
    /* "rank3", "2-of-8", or its folder's. Ranks on several axes make one number, above 4095. */
    opt_int rank, ranks;
    opt_int variant; /* a fold or a seed */
} checkpoint_numbers;

checkpoint_numbers checkpoint_name_numbers(const char *name);

/* A folder that holds a whole process, as image/image.h makes them. Its number only counts them. */
#define CHECKPOINT_IMAGE_NAME "process-%" PRId64 ".image"
#define CHECKPOINT_IMAGE_MANIFEST "runner-image.json"
/* A file in one that was not restored on trial; also what its format is then called. */
#define CHECKPOINT_IMAGE_UNTRIED "untried-process"
opt_int checkpoint_name_image_number(const char *name);
/* False for NULL. */
bool checkpoint_name_is_image(const char *name);

/* What a file is within its save. A resume is handed the earliest of these. */
typedef enum {
    PART_MODEL,
    PART_SECOND, /* a discriminator, a critic, an average of the weights */
    PART_STATE,  /* an optimizer and the like; NAME_OTHER by itself */
} checkpoint_part;

checkpoint_part checkpoint_name_part(const char *name);
/* Whether it looks like a by-product ("best.pt", a final "model.safetensors"), which is resumed
 * from only if there is nothing else. */
bool checkpoint_name_is_export(const char *name);
/* Whether the trainer calls it its best. */
bool checkpoint_name_is_best(const char *name);
/* Whether it looks like a log, which stays open and growing beside the checkpoints. */
bool checkpoint_name_is_log(const char *name);
/* Whether its extension is one that models have. */
bool checkpoint_name_is_of_model(const char *name);
/* "epoch_3", "ckpt", "last": what a downloaded model is seldom called. */
bool checkpoint_name_tells_of_training(const char *name);
/* "model", "weights", "agent". */
bool checkpoint_name_tells_of_model(const char *name);

/* Where two names of one series may differ by a rank that is not called one. */
typedef struct {
    size_t token; /* counted from 1; 0 unless they have several numbers and only this one differs */
    int64_t apart; /* by how much */
    bool follows_number;
} checkpoint_name_gap;

checkpoint_name_gap checkpoint_name_compare(const char *one, const char *other);

/* These are for the caller to free. */

/* "ckpt_5_rank1.pt" for "ckpt_5_1.pt" and that token. */
NEVER_NULL char *checkpoint_name_with_rank(const char *name, size_t token);
/* "run__step10/model.pt" for "run_10/model.pt"; as it is if its folder ends in no number. */
NEVER_NULL char *checkpoint_name_with_counter(const char *name);
/* What the names of one sequence of files share: "model#.bin". Each rank and fold has its own. */
NEVER_NULL char *checkpoint_name_series(const char *name);
/* What the series of all ranks share. */
NEVER_NULL char *checkpoint_name_of_all_ranks(const char *name);
/* What series share whose files may make up saves together: their folder, their fold, and a mark
 * such as "best". */
NEVER_NULL char *checkpoint_name_line(const char *name);
