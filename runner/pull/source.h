/* Where checkpoints are pulled from: this machine's disks or an SSH host's.
 * Throughout pull/, callers tell failures apart by the error, so `err` is never NULL. */
#pragma once

#include "checkpoint/set.h"
#include "os/spawn.h"
#include "ssh/download.h"

typedef struct pull_source pull_source;

/* No source gives SOURCE_SET: it is what callers make of the files with one prefix. */
typedef enum { SOURCE_FILE, SOURCE_FOLDER, SOURCE_LINK, SOURCE_OTHER, SOURCE_SET } source_kind;

typedef struct {
    source_kind kind;
    int64_t size;
    double modified; /* whole seconds over SFTP */
    unsigned permissions;
} source_info;

typedef struct {
    char *name;
    source_info info;
} source_entry;

typedef struct {
    source_entry *items;
    size_t count;
} source_entries;

enum { SOURCE_ENTRY_LIMIT = 200000, SOURCE_DEPTH_LIMIT = 32 };

typedef struct {
    /* Follows links. A missing file fails with ENOENT. */
    bool (*stat)(pull_source *s, const char *path, source_info *info, errinfo *err);
    /* Appends a folder's entries. Links are not followed. */
    bool (*list)(pull_source *s, const char *path, source_entries *entries, errinfo *err);
    /* As download_range. */
    bool (*read)(pull_source *s, const char *path, int64_t from, int64_t to, download_sink sink,
                 void *context, errinfo *err);
    /* As shell_run. */
    bool (*run)(pull_source *s, const char *script, const buffer *input, spawn_result *result,
                errinfo *err);
    /* The time on the clock that stamps its files, or somewhat earlier. */
    opt_real (*now)(pull_source *s);
    /* Lets go of a link that has failed. The next call makes a new one. */
    void (*reset)(pull_source *s);
} source_ops;

struct pull_source {
    const source_ops *ops;
    const char *alias; /* NULL for this machine */
    downloader remote;
    opt_real clock_offset; /* its time less clock_steady() */
    bool clock_asked;
    bool runs_no_commands;
    bool answered;          /* at any time */
    int64_t bytes_received; /* in all */
};

pull_source source_local(void);
/* The connection is borrowed. Call `reset` before it is freed. */
pull_source source_remote(connection *c);

/* "titan:models/a.bin", or a short form of a local path. */
NEVER_NULL char *source_describe(const pull_source *s, const char *path);
source_info source_info_of(unsigned mode, int64_t size, double modified);
/* Takes ownership of the name. Fails past SOURCE_ENTRY_LIMIT. */
bool source_entries_add(source_entries *entries, char *name, source_info info, errinfo *err);
checkpoint_sets source_entries_sets(const source_entries *entries);
void source_entries_free(source_entries *entries);
/* A sink that appends to a buffer. */
bool source_collect(void *into, const void *bytes, size_t count, errinfo *err);
