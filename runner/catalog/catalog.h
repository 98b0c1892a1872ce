/* A run's checkpoints, replayed from its `folder`, `chosen`, `checkpoint`, `latest` and `continued`
 * events.
 *
 * An entry is one version of one file, folder or set, and is dropped once nothing of it is left on
 * disk. The entries of one save, such as G_300.pt, D_300.pt and opt_300.pt, are good, chosen, moved
 * and pruned together. What runner puts away lies in .runner/RUN beside them. The copies of those
 * outside checkpoint.dir lie in there if it is on the same disk, as a trainer may list, upload or
 * empty its own folder. */
#pragma once

#include "checkpoint/digest.h"
#include "checkpoint/judge.h"
#include "checkpoint/recognise.h"
#include "checkpoint/score_link.h"
#include "run/run.h"

/* Where the trainer's own file is. Stored by name. */
typedef enum {
    PLACE_ORIGINAL,
    PLACE_PACKED, /* runner has compressed it */
    PLACE_ASIDE,  /* runner has moved it out of the trainer's sight */
    PLACE_GONE,   /* removed or overwritten */
} catalog_place;

/* What shows that it is the run's. Stored by name. */
typedef enum {
    PROOF_NONE,     /* so it is never removed, compressed or moved */
    PROOF_FOLDER,   /* it appeared, unobserved, in a folder that is named after the run */
    PROOF_OBSERVED, /* the run's processes wrote all of it */
} catalog_proof;

/* Where it stands among the others: first by `era`, then by `time`. */
typedef struct {
    int64_t era; /* the attempt in or after which it came; 0 if it was there before */
    double time; /* when its save began; for those that were there before, their rank */
} catalog_order;

typedef struct {
    int64_t serial;
    char *dir;       /* absolute: checkpoint.dir if it is in there, else its own folder */
    char *name;      /* below dir, as the trainer named it */
    char *vault;     /* the folder whose .runner has its copy, if that is not dir; else NULL */
    int64_t attempt; /* that wrote it; 0 if it is not this run's own */
    catalog_proof proof;
    checkpoint_kind kind; /* KIND_NONE once it has turned out to be no checkpoint of this run */
    checkpoint_part part;
    content_kind holds;
    bool incidental; /* it may be a download, so it is never the best, and the latest only as a last
                        resort */
    size_t rank_token;  /* of its name, which has turned out to be a rank; or 0 */
    bool folder_counts; /* the number in its folder's name has turned out to be its step or epoch */
    bool rewritten; /* its attempt had saved under that name before, so a number in it may be a seed
                     */
    catalog_order order;
    int64_t save; /* the serial of the first entry of its save */
    checkpoint_shape shape;
    int64_t own_extras; /* what shape.extras was when the run had made all of those */
    catalog_place place;
    bool copied;   /* runner has a copy */
    bool pinned;   /* a link or a file such as "latest" points at it, */
    bool favoured; /* and that is called "best" */

    checkpoint_health health;
    bool held;     /* it is whole, and only its save is not */
    bool verified; /* good by its format, not only by circumstance */
    bool open;     /* for writing, when last seen */
    char *reason;  /* why it is not good, or NULL */
    char *format;  /* or NULL */

    timeline_moment began;
    int64_t log_tail;    /* of that moment, as in observed_moment */
    double touched;      /* the time of the observer's latest record of it, or 0 */
    opt_int epoch, step; /* inside it */
    char *names_best;    /* the last part of the path that it gives for the best so far, or NULL */
    char *best_by;       /* what its trainer chooses the best by, or NULL; */
    opt_real best_merit; /* and that figure of the named one or itself, negated if less is better */

    /* A survey leaves these alone. */
    digest_text sha256; /* of the uncompressed content; empty until it has been read whole */
    link_state link;
    checkpoint_scores scores;
    char *metric; /* what scores.score is; or NULL */
    bool maximise;
    bool metric_given;  /* by score.metric */
    bool score_guessed; /* by release 0.1.0, which gave it whatever the log had last said */
    bool praised;       /* the log calls it the best so far */
    bool pruned;        /* by checkpoint.keep, into a copy that is held for a while */
    bool needed;        /* the trainer has failed for want of a pruned one, so this is not pruned */
    bool spared;        /* a later attempt did not go on from it, so it is kept for good */

    /* Not stored: what its name says. */
    char *path, *series, *line, *all_ranks;
    checkpoint_numbers numbers;
    bool is_export, is_called_best, is_image;
    bool numbered; /* one of a sequence, as opposed to a name that may be written again */
    /* Not stored: the supervisor's own. */
    struct {
        opt_int ordinal;   /* in its save_series */
        double good_since; /* Unix time; 0 if that was before this supervisor's */
        double rest_until; /* clock_steady; a task on it has failed */
        bool copy_refused; /* for want of room */
        bool disturbed;    /* a task may have changed where it is */
    } memo;
} catalog_entry;

typedef struct {
    char *run_id;
    catalog_entry *entries; /* oldest first, after catalog_sort */
    size_t count;
    int64_t last_serial;
    int64_t resumed_serial; /* the last one that an attempt was given */
    bool has_resumed;       /* its trainer has been seen to go on from a checkpoint */
    bool is_trusted; /* since the last `resume`, which may have changed its command or code */
    strvec folders;
    bool prefers_images; /* for the latest: they are what a run goes on from, but are no model */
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
/* Appends an entry with the next serial. Pointers to the others may no longer hold. */
catalog_entry *catalog_add(catalog *c, const char *dir, const char *name);
void catalog_entry_set_dir(catalog_entry *entry, const char *dir);
json_t *catalog_entry_event(const catalog_entry *entry);
/* The reverse; free it with catalog_entry_free. */
catalog_entry catalog_entry_parse(const json_t *event);
void catalog_entry_free(catalog_entry *entry);
const char *catalog_place_name(catalog_place place);

/* A checkpoint to show: no optimizer's file, and nothing that was mistaken for one. */
bool catalog_is_listed(const catalog_entry *entry);
size_t catalog_count_listed(const catalog *c);
/* The same, unless checkpoint.keep has pruned it. */
bool catalog_is_shown(const catalog_entry *entry);
/* Listed, good, and there to be read. */
bool catalog_is_usable(const catalog_entry *entry);
/* Whether runner may remove, compress or move it. */
bool catalog_may_change(const catalog_entry *entry);
/* Written while the loss was not finite. */
bool catalog_has_diverged(const catalog_entry *entry);
/* False if either is NULL. */
bool catalog_same_save(const catalog_entry *one, const catalog_entry *other);

/* The entries of one save lie within this many of each other. */
enum { CATALOG_SAVE_SPAN = 4096 };
/* For `for (e = NULL; (e = catalog_next_part(c, of, e));)`: its save's entries, itself included. */
catalog_entry *catalog_next_part(const catalog *c, const catalog_entry *of,
                                 const catalog_entry *after);

/* The part of its save that a trainer is handed. NULL if none is usable, or for NULL. Each of the
 * next answers is such a part. */
const catalog_entry *catalog_model_of(const catalog *c, const catalog_entry *member);

/* What the run would continue from: the last usable one from before any NaN, and no by-product such
 * as "best.pt", as far as there is a choice. NULL if none is usable. */
const catalog_entry *catalog_latest(const catalog *c);
/* The same among those that the run wrote. */
const catalog_entry *catalog_latest_own(const catalog *c);

/* What "best" goes by, the first of these that there is. */
typedef enum {
    BEST_BY_NOTHING,
    BEST_BY_METRIC,  /* score.metric */
    BEST_BY_TRAINER, /* its own choice: best.pt, a link called best, best_model_checkpoint */
    BEST_BY_SCORE,   /* the log's validation score, else its reward, else its loss */
    BEST_BY_LOSS,    /* no checkpoint has that score */
} best_basis;

/* The oldest among equals, or NULL. */
const catalog_entry *catalog_best(const catalog *c);
best_basis catalog_best_basis(const catalog *c);
/* The best by its scores, whatever the trainer holds; NULL if none has any. */
const catalog_entry *catalog_best_scored(const catalog *c);
/* Whether `namer` gives `named` as the best so far. */
bool catalog_names_as_best(const catalog_entry *namer, const catalog_entry *named);

/* Absolute paths, for the caller to free. */
NEVER_NULL char *catalog_path_at(const catalog *c, const catalog_entry *entry, catalog_place place);
NEVER_NULL char *catalog_copy_path(const catalog *c, const catalog_entry *entry);
/* Where its bytes are: the trainer's file or else runner's copy. It is gzip if the entry's place is
 * PLACE_PACKED. */
NEVER_NULL char *catalog_location(const catalog *c, const catalog_entry *entry);
/* runner's own folder for this run in `dir`. */
NEVER_NULL char *catalog_private_dir(const char *dir, const char *run_id);
/* Whether a part of that path has the run's id as a word, so that no other run would use it. */
bool catalog_is_own_folder(const char *dir, const char *run_id);
/* Whether that very version is at that place on disk now. */
bool catalog_is_at(const catalog *c, const catalog_entry *entry, catalog_place place);
