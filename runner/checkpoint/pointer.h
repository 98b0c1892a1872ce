/* Links and small text files that tell a trainer which checkpoint to load: last.ckpt, DeepSpeed's
 * "latest", Megatron's latest_checkpointed_iteration.txt. */
#pragma once

#include "base/memory.h"

enum { POINTER_TEXT_LIMIT = 4096, POINTER_COUNT_LIMIT = 4096 };

typedef struct {
    char *path;
    char *target; /* of a link, canonical; else NULL */
    char *text;   /* of a file; else NULL */
} checkpoint_pointer;

typedef struct {
    checkpoint_pointer *items;
    size_t count;
} checkpoint_pointers;

#define AUTO_POINTERS AUTO(checkpoint_pointers_free) checkpoint_pointers

/* Appends the links in a folder, and its small text files: `all`, or those that are
 * named like pointers or have no number. */
void checkpoint_pointers_find(const char *dir, bool all, checkpoint_pointers *found);
void checkpoint_pointers_free(checkpoint_pointers *found);

/* "latest", "best.txt", "last_checkpoint". */
bool checkpoint_pointer_is_named(const char *path);
/* Whether it points at the checkpoint with that canonical path, or into it. */
bool checkpoint_pointer_names(const checkpoint_pointer *pointer, const char *checkpoint);
/* Whether it gives that checkpoint as the best. */
bool checkpoint_pointer_favours(const checkpoint_pointer *pointer, const char *checkpoint);
/* Has one that names `from` name `to`, in the way that it did. */
bool checkpoint_pointer_redirect(const checkpoint_pointer *pointer, const char *from,
                                 const char *to, errinfo *err);
