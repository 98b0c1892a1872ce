/* Whether a checkpoint can be trusted, from its format and the circumstances of its writing. A
 * pure function. */
#pragma once

#include "checkpoint/shortfall.h"

/* Stored by name. */
typedef enum {
    HEALTH_WRITING, /* too early to tell */
    HEALTH_GOOD,
    HEALTH_SUSPECT,  /* nothing shows that it was finished */
    HEALTH_BROKEN,   /* it fails a check */
    HEALTH_REJECTED, /* it passes, but a trainer could not go on from it */
} checkpoint_health;

const char *checkpoint_health_name(checkpoint_health health);
checkpoint_health checkpoint_health_parse(const char *name);

/* What has become of the trainer that wrote it. */
typedef enum {
    WRITER_ALIVE,
    WRITER_DYING,    /* a process of it has ended, and how is not known yet */
    WRITER_FINISHED, /* it exited with 0 of its own accord */
    WRITER_STOPPED,  /* it ended when asked to */
    WRITER_FAILED,   /* it exited with an error */
    WRITER_KILLED,   /* or nobody knows how it ended */
    WRITER_FOREIGN,  /* it was none of this run's */
} writer_fate;

/* The longest pause that is expected between two files of one save. A longer wait would set whole
 * folders aside, while one that is not whole only costs a start that falls back. */
#define CHECKPOINT_REST_SECONDS 1.0

typedef struct {
    checkpoint_check check;
    checkpoint_shape shape;
    writer_fate writer;
    bool open;     /* for writing: now, or when it was last looked at while its writer lived */
    bool calm;     /* unchanged for long enough that its writer has outlived the closing */
    bool rested;   /* unchanged for CHECKPOINT_REST_SECONDS while its writer lived */
    bool followed; /* the next of its series has been begun */
    bool outlived; /* the trainer reported scores well after it was written */
    bool renamed;  /* it was written under another name, and closed before it got this one */
    bool watched;  /* a supervisor was there when it was written */
    /* The good one before it, of the same series or name. */
    bool has_predecessor;
    bool predecessor_verified; /* by its format */
    checkpoint_shape predecessor;
    checkpoint_shortfall lacks;
    bool may_differ; /* the one before is another attempt's, or had this very name */
} checkpoint_evidence;

typedef struct {
    checkpoint_health health;
    const char *reason; /* static, or the check's own; NULL for a good one */
} checkpoint_judgement;

checkpoint_judgement checkpoint_judge(const checkpoint_evidence *evidence);
