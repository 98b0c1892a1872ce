/* A run's checkpoints, replayed from its events:
 *
 *   folder      {dir}            checkpoint.existing has been dealt with there
 *   chosen      {serial}         the next attempt continues from that one
 *   checkpoint  {serial, ...}    a whole entry; it replaces the earlier one of that serial
 *
 * Each version of a file that is overwritten in place is an entry of its own. An entry is dropped
 * once nothing of it is left on disk. What runner puts away lies in .runner/RUN in the checkpoint
 * folder, where no trainer looks. */
#pragma once

#include "checkpoint/digest.h"
#include "checkpoint/judge.h"
#include "checkpoint/timeline.h"
#include "run/run.h"

/* Where the trainer's own file is. Stored by name. */
typedef enum {
    PLACE_ORIGINAL,
    PLACE_PACKED, /* runner has compressed it */
    PLACE_ASIDE,  /* runner has moved it out of the trainer's sight */
    PLACE_GONE,   /* removed or overwritten */
} catalog_place;

typedef struct {
    int64_t serial;
    char *dir;       /* absolute */
    char *name;      /* below dir, as the trainer named it */
    int64_t attempt; /* that wrote it; 0 if it is not this run's own */
    checkpoint_shape shape;
    catalog_place place;
    bool copied; /* runner has a copy */
    checkpoint_health health;
    char *reason;       /* why it is not good, or NULL */
    char *format;       /* or NULL */
    bool verified;      /* good by its format, not only by circumstance */
    bool open;          /* for writing, when last seen */
    digest_text sha256; /* of the uncompressed content; empty until it has been read whole */
    checkpoint_scores scores;
    char *metric; /* what scores.score is; or NULL */
    bool maximise;

    /* Not stored. */
    bool numbered; /* one of a sequence, as opposed to a name that may be written again */
    /* The supervisor's own. */
    double tie_at;     /* when it was written, for as long as its scores may change; then 0 */
    double rest_until; /* clock_steady; a chore on it has failed */
    bool copy_refused; /* for want of room */
} catalog_entry;

typedef struct {
    char *run_id;
    catalog_entry *entries; /* oldest first, after catalog_sort */
    size_t count;
    int64_t last_serial;
    int64_t resumed_serial; /* the last one that an attempt continued from */
    strvec folders;
    /* The last checkpoint that a `latest` event called further than all before it. */
    bool has_furthest;
    checkpoint_scores furthest;
    opt_int furthest_number;
} catalog;

#define AUTO_CATALOG AUTO(catalog_free) catalog

/* Sorted. It is as current as the run's supervisor has left it: a file may have changed since. */
void catalog_read(const run *r, catalog *c);
void catalog_apply(catalog *c, const json_t *event);
void catalog_sort(catalog *c);
void catalog_free(catalog *c);
catalog_entry *catalog_find(const catalog *c, int64_t serial);
json_t *catalog_entry_event(const catalog_entry *entry);
/* The reverse; free it with catalog_entry_free. */
catalog_entry catalog_entry_parse(const json_t *event);
void catalog_entry_free(catalog_entry *entry);
const char *catalog_place_name(catalog_place place);

/* Good, and there to be read. */
bool catalog_is_usable(const catalog_entry *entry);
/* Written while the loss was not finite. */
bool catalog_has_diverged(const catalog_entry *entry);
/* What the run would continue from: the newest usable one from before any NaN, and no by-product
 * such as "best.pt", as far as there is a choice. NULL if none is usable. */
const catalog_entry *catalog_latest(const catalog *c);
/* The usable one with the best score; the oldest among equals. NULL if none has a score. */
const catalog_entry *catalog_best(const catalog *c);

/* Absolute paths, for the caller to free. */
NEVER_NULL char *catalog_path_at(const catalog *c, const catalog_entry *entry, catalog_place place);
NEVER_NULL char *catalog_copy_path(const catalog *c, const catalog_entry *entry);
/* Where its bytes are: the trainer's file or else runner's copy. It is gzip if the entry's place is
 * PLACE_PACKED. */
NEVER_NULL char *catalog_location(const catalog *c, const catalog_entry *entry);
/* runner's own folder for this run in `dir`. */
NEVER_NULL char *catalog_private_dir(const char *dir, const char *run_id);

/* Whether that very version is at that place on disk now. */
bool catalog_is_at(const catalog *c, const catalog_entry *entry, catalog_place place);
/* Leaves it alone if it is not the run's own, or has changed. */
bool catalog_remove_file(const catalog *c, const catalog_entry *entry, errinfo *err);
bool catalog_remove_copy(const catalog *c, const catalog_entry *entry, errinfo *err);
/* Removes what copying and compressing left when they were cut short. None may be under way. */
void catalog_remove_drafts(const catalog *c);
/* For an ended run: removes the checkpoints that it wrote and that are unchanged, and its copies.
 */
bool catalog_remove_own(const run *r, errinfo *err);
