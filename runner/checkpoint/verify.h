/* Whether a checkpoint is complete, judged by its format. Bytes come through callbacks, so the file
 * may be on another host. Only gzip and JSON are read whole; the others take a few small reads.
 * Memory grows only with the header of a safetensors file. */
#pragma once

#include "base/error.h"
#include "checkpoint/set.h"

#include <stddef.h>
#include <stdint.h>

typedef enum {
    VERDICT_COMPLETE,
    VERDICT_BROKEN,
    VERDICT_UNKNOWN,    /* the format has no way to tell */
    VERDICT_UNREADABLE, /* a read failed, which says nothing about the checkpoint */
} checkpoint_verdict;

typedef struct {
    checkpoint_verdict verdict;
    const char *format; /* static: "pytorch", "safetensors"...; NULL if not recognised */
    bool presumed;      /* broken only by a naming convention, which a trainer need not follow */
    char reason[256];   /* unless complete or unknown: "its zip directory is missing" */
} checkpoint_check;

typedef struct {
    int64_t size;
    /* Reads exactly `count` bytes. It is never asked for any beyond `size`. */
    bool (*read_at)(void *context, int64_t offset, void *bytes, size_t count, errinfo *err);
    void *context;
} checkpoint_source;

/* `name` (a path will do) tells what the file claims to be; its content decides. */
checkpoint_check checkpoint_verify(const char *name, const checkpoint_source *source);

typedef struct {
    char *name; /* as checkpoint_member_path takes it: "state/_METADATA", ".index" */
    int64_t size;
} checkpoint_member;

typedef struct {
    checkpoint_form form;
    const checkpoint_member *members; /* every file at any depth, in any order */
    size_t member_count;
    /* As a source's, for the member with that index. Members are read one after the other. */
    bool (*read_at)(void *context, size_t member, int64_t offset, void *bytes, size_t count,
                    errinfo *err);
    void *context;
} checkpoint_files;

/* A checkpoint of any form. A folder is broken if any member is, and complete only if its layout
 * has a last file and that is there. A set is complete if its shards hold all that its index lists.
 */
checkpoint_check checkpoint_verify_files(const char *name, const checkpoint_files *files);
/* By the names alone: broken if they show that a rank's or a shard's file is missing, else
 * unknown. */
checkpoint_check checkpoint_verify_ranks(const checkpoint_member *members, size_t member_count);
