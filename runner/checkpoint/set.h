/* TensorFlow saves a checkpoint as a set of files that share a prefix, and loads it by that prefix:
 * "ckpt-5" is ckpt-5.index with ckpt-5.data-00000-of-00001, and perhaps more shards and a
 * ckpt-5.meta. The index is written last, so there is no set without it. Pure functions. */
#pragma once

#include "base/memory.h"
#include "base/strvec.h"

#define CHECKPOINT_SET_INDEX ".index"

/* What a checkpoint's path stands for. */
typedef enum { FORM_FILE, FORM_FOLDER, FORM_SET } checkpoint_form;

/* A folder's files go by their paths below it, a set's by their endings, and a lone file by "". */
NEVER_NULL char *checkpoint_member_path(checkpoint_form form, const char *root, const char *member);

typedef struct {
    char *prefix;
    strvec endings; /* in strcmp order */
} checkpoint_set;

typedef struct {
    checkpoint_set *items; /* in strcmp order */
    size_t count;
} checkpoint_sets;

#define AUTO_SETS AUTO(checkpoint_sets_free) checkpoint_sets

/* The prefix, for the caller to free, if the name ends as a set's files do; else NULL. */
char *checkpoint_set_prefix(const char *name);
bool checkpoint_set_is_shard(const char *name);

/* The sets that the names in one folder make up. */
checkpoint_sets checkpoint_sets_among(const strvec *names);
/* NULL if there is none, or for NULL. */
const checkpoint_set *checkpoint_sets_find(const checkpoint_sets *sets, const char *prefix);
void checkpoint_sets_free(checkpoint_sets *sets);
