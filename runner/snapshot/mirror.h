/* A mirror is a checkout of a snapshot in which everything else of the project, and of the folders
 * just above it, is a link back, so that `data/` and `../data` resolve. Any path P has its place at
 * PREFIX/P. It lasts for one attempt, or while a process image needs it.
 *
 * What a trainer adds to a mirror goes to the project, or with `own` stays. Nothing in the project
 * is replaced but what the trainer, had it run there, would have replaced knowingly; otherwise its
 * file gets the run's id in its name. */
#pragma once

#include "base/json.h"
#include "snapshot/manifest.h"
#include "snapshot/select.h"

/* Paths are canonical. */
typedef struct {
    char *prefix; /* its last part is the run's id */
    char *root, *work;
    bool own;
    char *digest; /* NULL for a snapshot without files */
    snapshot code;
    strvec outputs; /* files of the snapshot that runs write to, which are linked back too */
    int64_t began;  /* nanoseconds, by the clock of its file system */
    bool ready;     /* laid out whole, so that a trainer may have run in it */
} mirror;

#define AUTO_MIRROR AUTO(mirror_free) mirror

void mirror_free(mirror *m);
json_t *mirror_to_json(const mirror *m);
/* Also loads the snapshot. */
bool mirror_from_json(const json_t *stored, mirror *m, errinfo *err);
/* The place of an absolute path in the mirror. */
NEVER_NULL char *mirror_place(const mirror *m, const char *path);

typedef struct {
    /* From snapshot_list_changed and snapshot_list_intruders; the latter are not linked back. */
    const strvec *changed;
    /* With `own`, the project's outputs are left out, unless they are among the named paths. */
    const strvec *named;
    output_test is_output;
    void *context;
} mirror_plan;

/* Creates the prefix, and sets `began`. */
bool mirror_begin(mirror *m, errinfo *err);
bool mirror_lay_out(const mirror *m, const mirror_plan *plan, strvec *warnings, errinfo *err);

/* While a trainer runs in a mirror without `own`, its new files are given a second name in the
 * project, and the project's new files a link in the mirror. Its own view is never disturbed. */
typedef struct mirror_sync mirror_sync;

/* The mirror must outlive it. */
NEVER_NULL mirror_sync *mirror_sync_new(const mirror *m);
/* Goes on for about that many seconds. Whatever fails is left to mirror_hand_back. */
void mirror_sync_step(mirror_sync *sync, double seconds);
void mirror_sync_free(mirror_sync **sync);

/* When no trainer runs in it: removes the links and the untouched copies, and without `own` moves
 * the rest to the project. It can be repeated after a kill at any step. On failure the files that
 * are left stay in the mirror. */
bool mirror_hand_back(mirror_sync *sync, strvec *warnings, errinfo *err);

/* Changes a command's words, and its PATH, to name the mirror's copies where they name the
 * project's files by absolute path. */
void mirror_redirect(const mirror *m, strvec *argv, strvec *env);
/* The same for shell text, such as `cd /home/me/project`, which may be NULL. */
void mirror_redirect_shell(const mirror *m, char **text);
/* Writes a sitecustomize.py into `dir`. First on PYTHONPATH, it makes Python import the mirror's
 * copies where an editable install or sys.path leads to the project. It and a `find`,
 * first on PATH, have searches pass through the links. */
bool mirror_write_hooks(const mirror *m, const char *dir, errinfo *err);
