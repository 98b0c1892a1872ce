/* Images of a whole trainer, for checkpoint.method = process. CRIU dumps and restores it.
 *
 *   holder      what the keeper takes for the rank; passes on signals, and ends as the trainer does
 *   └─ init     process 1 of the trainer's namespaces; starts or restores it, and reaps
 *      └─ trainer
 *
 * An image is a folder of CRIU's files, copies of the files that the trainer was writing, and a
 * manifest. It gets its name only once it is synced and, where needed, has been restored on trial.
 * If that had to be left out, it holds CHECKPOINT_IMAGE_UNTRIED, and an earlier one is kept.
 * The trainer is dumped while it is stopped, so it comes back stopped, and runs when runner says.
 */
#pragma once

#include "launch/spec.h"

/* What init calls itself once its namespaces are ready. */
#define IMAGE_INIT_NAME "runner-init"

/* How the note of a `doubt` begins. */
#define IMAGE_DOUBT "the image was not restored on trial, so it may not come back"

/* Whether this host has all that it takes, but for a GPU's driver. The error has the cure. Sets
 * *version, for the caller to free, if CRIU is there. It blocks. */
bool image_check_host(char **version, errinfo *err);

/* Appends the command that holds `trainer`, or what the image has if there is one. */
void image_wrap(const char *image, const strvec *trainer, strvec *argv);
/* Is the holder. It returns only on failure. */
bool image_hold(const char *image, const strvec *trainer, errinfo *err);

typedef enum {
    IMAGE_SAVE,
    IMAGE_SAVE_LAST, /* always tried; if it is good the trainer stays stopped, to be killed */
    IMAGE_REHEARSE,  /* keep nothing */
    IMAGE_RELEASE,   /* only let the trainer go on, after a save that was killed */
} image_purpose;

typedef struct {
    image_purpose purpose;
    const attempt_spec *spec;
    const char *run_dir, *node_dir;
    const char *observed_log; /* the path that stands for the log before the observer */
    pid_t holder;
    const char *tried; /* the `makeup` of the last image that came back on trial, or NULL */
} image_order;

/* A worker_task over an image_order. The result has `refusal`, or else perhaps `image`, and `tried`
 * or `doubt`: why a trial that was due was left out. */
json_t *image_save(void *order);
/* Removes what a save that was cut short has left. */
void image_remove_draft(const char *checkpoint_dir, const char *run_dir);

/* Reads all of an image. If it differs from its manifest, this fails with EBADMSG. */
bool image_verify(const char *image, errinfo *err);

typedef struct {
    const char *image, *run_dir;
    const placement_node *node;
    int64_t last;         /* the run's latest attempt, or 0 */
    const opt_real *ends; /* by attempt, from 0: the Unix time of its end */
    bool stands_in;       /* for a later image, which the last attempt could not restore */
} image_return;

/* Whether the evidence of an attempt that never started blames CRIU's restore. */
bool image_is_blamed(const char *evidence);

/* Checks that an image can come back on this node, and only then takes the trainer's files and the
 * run's logs back to how they were. What they have gained since stays in the attempts' folders.
 * That cannot be reversed, so an image that stands in for a later one is first restored on trial.
 */
bool image_prepare(const image_return *back, strvec *notes, errinfo *err);
/* Whether it was started with that command, or that cannot be told. */
bool image_has_command(const char *image, const strvec *argv);
