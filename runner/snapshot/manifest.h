/* A snapshot is a list of a project's files with the digests of their contents. Its manifest is
 * that list as bytes, and its own digest is the manifest's SHA-256.
 *
 * A manifest is the line "runner-snapshot 1", then "DIGEST MODE SIZE PATH" and a NUL for each file,
 * in strcmp order of the paths. */
#pragma once

#include "base/buffer.h"
#include "base/strvec.h"
#include "checkpoint/digest.h"

enum {
    SNAPSHOT_MAX_FILES = 50000,
    SNAPSHOT_MAX_FILE_BYTES = 256 << 20,
    SNAPSHOT_MAX_MANIFEST_BYTES = 64 << 20,
};

/* A link's content is its target. */
typedef enum { SNAPSHOT_FILE = 'f', SNAPSHOT_PROGRAM = 'x', SNAPSHOT_LINK = 'l' } snapshot_mode;

typedef struct {
    char *path; /* below the project's root */
    snapshot_mode mode;
    int64_t size;
    digest_text digest;
} snapshot_entry;

/* {0} has no files. */
typedef struct {
    snapshot_entry *entries;
    size_t count;
} snapshot;

#define AUTO_CODE_SNAPSHOT AUTO(snapshot_free) snapshot

void snapshot_free(snapshot *s);
/* For whoever adds entries; everything else expects them in order. */
void snapshot_sort(snapshot *s);
/* NULL if it has no such file. */
const snapshot_entry *snapshot_find(const snapshot *s, const char *path);
/* Whether it has a file below that folder. */
bool snapshot_has_folder(const snapshot *s, const char *path);
/* Appends the paths that only one of them has, or that they have with different contents. */
void snapshot_compare(const snapshot *a, const snapshot *b, strvec *paths);

void snapshot_format(const snapshot *s, buffer *manifest);
/* Safe for a manifest from another host: no path that it accepts leads outside the root, by ".."
 * or through one of its own links. */
bool snapshot_parse(const char *manifest, size_t length, snapshot *s, errinfo *err);

digest_text snapshot_digest_of(const void *bytes, size_t count);
/* Whether text has the form of a digest. */
bool snapshot_is_digest(const char *text);
