/* What the observer's record says of a checkpoint, and how far its silence can be trusted. */
#pragma once

#include "catalog/surveyor.h"

/* What the observer saw of one checkpoint in the latest attempt. */
typedef struct {
    bool any;       /* the trainer wrote some of it */
    bool all;       /* and every file of it is one that the run wrote from its start */
    bool renamed;   /* into place, when it was whole */
    bool is_old;    /* it had been a checkpoint under another name */
    bool rewritten; /* over an earlier save of that attempt */
    observed_moment began;
    double touched;
} witness;

witness witness_of(const surveyor *s, const char *path, const checkpoint_tree *tree);
/* Brings the entry's shape.extras and own_extras up to date. */
void witness_extras(surveyor *s, catalog_entry *entry, const checkpoint_tree *tree);
/* Whether that attempt or a later one was seen to save a model. */
bool witness_saw_save(const surveyor *s, int64_t first_attempt);
/* Whether the record is known to lack writes. */
bool witness_has_gaps(const surveyor *s);
/* Whether what appears in checkpoint.dir without a record may be the attempt's all the same. A
 * program that makes its own system calls leaves no sign of that but the lack of any save. */
bool witness_may_miss(const surveyor *s);
