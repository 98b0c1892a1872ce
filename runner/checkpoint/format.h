/* What the checks of single formats share. Only checkpoint/ uses this. */
#pragma once

#include "base/json.h"
#include "checkpoint/verify.h"

enum { CURSOR_WINDOW = 1 << 17 };

/* Buffered reading of a source. A read past the end, or a failed one, yields zeros and is
 * remembered, so that a check can read on and ask once. */
typedef struct {
    const checkpoint_source *source;
    int64_t offset;
    bool overran;
    bool failed;
    errinfo trouble; /* why it failed */
    int64_t window_start;
    size_t window_length;
    unsigned char window[CURSOR_WINDOW];
} cursor;

static inline bool cursor_ok(const cursor *c) {
    return !c->overran && !c->failed;
}

/* A cursor starts as {source}. This puts a failed read in place of what was concluded from it. */
checkpoint_check cursor_conclude(const cursor *c, checkpoint_check check);

void cursor_seek(cursor *c, uint64_t offset);
void cursor_skip(cursor *c, uint64_t count);
/* The next `count` bytes, at most CURSOR_WINDOW; valid until the next read. */
const unsigned char *cursor_bytes(cursor *c, size_t count);
/* The next piece before the offset `end`; *count is 0 once there is none. */
const unsigned char *cursor_piece(cursor *c, int64_t end, size_t *count);
/* Little-endian, of up to 8 bytes. */
uint64_t cursor_number(cursor *c, size_t width);
uint64_t format_number(const unsigned char *bytes, size_t width);

typedef struct {
    const checkpoint_files *files;
    size_t index;
} member_reader;

/* One member as a source, which borrows the reader. */
checkpoint_source member_source(member_reader *reader);

checkpoint_check format_complete(const char *format);
checkpoint_check format_unknown(const char *format);
checkpoint_check format_broken(const char *format, const char *reason, ...) PRINTF_LIKE(2, 3);
/* For formats whose header states the file's length. */
checkpoint_check format_expect_size(const char *format, uint64_t expected, int64_t size);

/* Each starts with the cursor at the format's signature. */
checkpoint_check format_check_zip(cursor *c, const char *name);
checkpoint_check format_check_gzip(cursor *c, const char *name);
checkpoint_check format_check_hdf5(cursor *c, const char *name);
checkpoint_check format_check_json(cursor *c, const char *name);
checkpoint_check format_check_pickle(cursor *c, const char *name);
checkpoint_check format_check_safetensors(cursor *c, const char *name);

/* From a file's first three bytes. */
bool format_is_pickle(const unsigned char *head);
/* The `length` bytes at the cursor; NULL if they are damaged, missing or over the limit. */
json_t *format_read_safetensors_header(cursor *c, uint64_t length);

/* What the index of a TensorFlow set asks of its shards. */
typedef struct {
    uint64_t shards; /* how many there are; 0 if it does not say */
    uint64_t *ends;  /* by shard, where its last tensor ends; starts as zeros */
    size_t room;     /* of that array */
} bundle_extent;

checkpoint_check format_check_bundle(cursor *c, bundle_extent *extent);

/* How many tensor storages PyTorch's pickle, from the cursor to `end`, is known to refer to. */
uint64_t format_count_storages(cursor *c, int64_t end);
