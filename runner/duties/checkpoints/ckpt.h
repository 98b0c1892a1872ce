/* The supervisor's checkpoint duty, shared by its files:
 *
 *   hooks.c        the hooks, and when to look at the folder
 *   refresh.c      a worker that compares the folder with the catalogue
 *   record.c       turning what it found into events, with scores
 *   maintenance.c  a worker that hashes, copies, prunes and compresses
 *   resume.c       choosing what to continue from
 *   stage.c        a worker that readies the folder for that
 *   space.c        warnings about a disk that fills up
 *
 * Workers only change the disk. Where a checkpoint is, the catalogue learns from the next survey,
 * so a kill at any moment cannot leave the two apart. */
#pragma once

#include "catalog/catalog.h"
#include "os/watch.h"
#include "os/worker.h"
#include "supervisor/supervisor.h"

/* Seconds until the next survey, if no change is noticed sooner. */
#define PAUSE_RESTLESS 0.04 /* a file has just been closed, or the trainer has just started */
#define PAUSE_UNWATCHED 0.5 /* no notice can be expected, or one is awaited urgently */
#define PAUSE_QUIET 5.0
/* How long chores may hold up a stop or a restart. */
#define SETTLE_PATIENCE 0.4

typedef struct {
    opt_int free_bytes; /* where the checkpoints go */
    bool warned_of_checkpoints, warned_of_log, warned_of_copies;
    int64_t log_attempt, log_offset;
    double log_sampled; /* clock_steady */
} ckpt_space;

typedef struct {
    supervisor *sup;
    catalog catalog;
    char *dir; /* checkpoint.dir of the attempt at hand */
    double opened;

    timeline reports;
    int64_t reports_attempt;
    char metric[SCORE_NAME_SIZE];
    bool saw_finite_loss; /* in that attempt */
    bool loss_is_nan;
    bool score_links_pending;
    opt_real shown_loss; /* in `progress`, on the turn before */

    folder_watch watch;
    worker survey;
    int survey_failures; /* in a row */
    bool may_need_maintenance;
    bool hurried;       /* a user is waiting for a stop */
    bool stale;         /* the folder may have changed since the last survey began */
    bool moved;         /* chores have changed it, so the catalogue is no ground for more */
    char *survey_error; /* of the last one, or NULL */

    double survey_began;   /* clock_steady */
    double survey_allowed; /* clock_steady; keeps a huge folder from being scanned without rest */
    double survey_due;     /* clock_steady */
    double surveyed;       /* Unix time at which the last finished survey began */
    strvec linked;         /* the names that links in the folder point to */
    int64_t growing;       /* a stamp of all that is being written; 0 if nothing is */

    worker maintenance;

    worker staging;
    int64_t staged_serial; /* 0 for a start from scratch */

    double phase_began; /* clock_steady */
    supervisor_phase phase;
    int stage; /* how far `prepare` has got, from 0 */
    ckpt_space space;
} ckpt_duty;

/* refresh.c */
void ckpt_survey_start(ckpt_duty *d);
void ckpt_survey_collect(ckpt_duty *d);
/* True once a survey that began after `stale` was set has been recorded. */
bool ckpt_refresh(ckpt_duty *d);

/* record.c */
/* Whether the attempt being settled ran to its end. */
bool ckpt_trainer_finished(const ckpt_duty *d);
/* Applies an event to the catalogue and records it; ownership passes. */
void ckpt_record(ckpt_duty *d, json_t *event);
void ckpt_record_point(ckpt_duty *d, const score_point *point);
/* A progress bar is no point until it is over, but a checkpoint may be written in its middle. */
void ckpt_record_bar(ckpt_duty *d);
void ckpt_record_entry(ckpt_duty *d, const catalog_entry *entry);
void ckpt_record_health(ckpt_duty *d, const catalog_entry *entry, checkpoint_health health,
                        const char *reason);
void ckpt_record_survey(ckpt_duty *d, const json_t *entries);
/* Settles the scores of checkpoints whose time has come, or with `all` of every one. */
void ckpt_record_score_links(ckpt_duty *d, bool all);
/* Records a `latest` event if the newest good checkpoint or the best has changed. */
void ckpt_record_latest(ckpt_duty *d);

/* maintenance.c */
/* False if there is nothing to do. */
bool ckpt_maintenance_start(ckpt_duty *d);
void ckpt_maintenance_collect(ckpt_duty *d);
/* Whether the file that a trainer resumes from might be written over. */
bool ckpt_may_overwrite(const ckpt_duty *d, const catalog_entry *entry);
/* In a worker. Fails with ENOSPC, without trying, if the copy would leave too little room. */
bool ckpt_make_copy(const ckpt_duty *d, const catalog_entry *entry, digest_text *sum, errinfo *err);

/* resume.c: the `prepare` hook. */
bool ckpt_prepare(ckpt_duty *d);
/* For the run's end: takes back rejections that did not help. */
void ckpt_reinstate(ckpt_duty *d);

/* stage.c. The result has `notes`, and `sha256`, `damaged` or `error`. */
json_t *ckpt_stage_work(void *duty);
/* Moves all that the folder holds out of the way, with a result of the same form. */
json_t *ckpt_archive_work(void *duty);

/* space.c */
void ckpt_space_review(ckpt_duty *d, opt_int free_bytes, opt_int log_free_bytes);
void ckpt_space_warn_of_copy(ckpt_duty *d, const char *why);
