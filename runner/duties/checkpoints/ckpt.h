/* The supervisor's checkpoint duty, shared by its files:
 *
 *   hooks.c         the hooks
 *   refresh.c       when to look at the disk, in a worker that compares it with the catalogue
 *   workers.c       starting those workers, and doubting what they found during an outage
 *   record.c        turning what that found into events
 *   scores.c        giving each checkpoint the scores of its own step or epoch
 *   reviews.c       scores that follow the reading of an earlier save
 *   plan.c          what to hash, copy, prune and compress
 *   maintenance.c   a worker that does so
 *   recall.c        putting back pruned saves that the trainer has missed
 *   resume.c        choosing what to continue from
 *   stage.c         a worker that readies the folder for that
 *   archive.c       a worker for checkpoint.existing = archive
 *   continuation.c  whether the trainer did continue
 *   space.c         the room that the trainer needs, and warnings about a disk that fills up
 *
 * Workers only change the disk. Where a checkpoint is, the catalogue learns from the next survey,
 * so a kill at any moment cannot leave the two apart. */
#pragma once

#include "catalog/catalog.h"
#include "checkpoint/pointer.h"
#include "observe/observe.h"
#include "os/watch.h"
#include "os/worker.h"
#include "supervisor/supervisor.h"

/* Seconds until the next survey, if no change is noticed sooner. */
#define PAUSE_RESTLESS 0.04 /* a file has just been closed, or the trainer has just started */
#define PAUSE_UNWATCHED 0.5 /* no notice can be expected, or one is awaited urgently */
#define PAUSE_QUIET 5.0
/* How long chores may hold up a stop or a restart. */
#define SETTLE_PATIENCE 0.4
/* How much is copied, beside the chosen and the best, in case a trainer writes over it. */
enum { PRECAUTION_BYTES = 256 << 20, PRECAUTION_COUNT = 100 };

typedef struct {
    opt_int free_bytes;  /* where the checkpoints go */
    bool over_quota;     /* a copy has met a limit that free_bytes does not show */
    bool refuses_pruned; /* there was no room to keep a pruned save as a copy */
    bool warned_of_checkpoints, warned_of_log, warned_of_copies;
    int64_t log_attempt, log_offset;
    double log_sampled; /* clock_steady */
} ckpt_space;

typedef struct {
    worker process;
    int doubts; /* as for supervisor_accepts */
} ckpt_worker;

/* A series of saves as it stands among all reports, and among the log's alone. */
typedef struct {
    save_series all, logged;
} ckpt_series;

typedef struct {
    supervisor *sup;
    catalog catalog;
    char *dir; /* checkpoint.dir of the attempt at hand */
    double opened;

    timeline reports;
    timeline logged; /* the same without those of score files */
    bool metric_is_logged;
    bool has_rival_metric; /* another validation score, which the trainer may choose its best by */
    int64_t reports_attempt;
    char metric[SCORE_NAME_SIZE];
    bool saw_finite_loss; /* in that attempt */
    bool loss_is_nan;
    bool output_is_piped; /* the trainer's, as seen while it lived */
    bool began_with_pipe; /* its shell had a pipeline running at its first report */
    opt_real shown_loss;  /* in `progress`, on the turn before */
    json_t *series_index; /* by the entries' series: the index in `series` */
    ckpt_series *series;  /* of that attempt */
    size_t series_count;
    int64_t saves_before_validation;
    bool has_open_links;
    bool has_new_saves;        /* since the links were last worked out, */
    int64_t linked_report;     /* and how many reports there were then */
    double links_allowed;      /* clock_steady */
    timeline_report run_start; /* the first report with a loss, of any attempt */

    observation seen;
    strvec logs;             /* of the attempt that is observed */
    json_t *touched;         /* keys: the paths that no finished survey has looked at yet */
    json_t *in_survey;       /* those of them that the running one is looking at */
    size_t reads_judged;     /* by continuation.c */
    int64_t counters_judged; /* of that attempt, likewise */
    int64_t began_afresh;    /* the attempt that was seen to, or 0 */
    bool warned_of_proof, warned_of_guess, warned_of_silence, warned_of_rival;

    folder_watch watch;
    strvec data_folders; /* in checkpoint.dir, which are not searched while the trainer runs */
    ckpt_worker survey;
    int survey_failures; /* in a row */
    bool may_need_maintenance;
    bool hurried;       /* a user is waiting for a stop */
    bool stale;         /* the disk may have changed since the last survey began */
    bool moved;         /* tasks have changed it, so the catalogue is no ground for more */
    bool thorough;      /* the last survey to begin looks at every entry and pointer */
    char *survey_error; /* of the last one, or NULL */

    double survey_began;     /* clock_steady */
    double survey_allowed;   /* clock_steady; keeps their cost in proportion to the time */
    double survey_due;       /* clock_steady */
    double thorough_allowed; /* clock_steady */
    double surveyed;         /* Unix time at which the last finished survey began */
    int64_t growing;         /* a stamp of all that is being written; 0 if nothing is */

    ckpt_worker maintenance;
    double replan_at; /* clock_steady; when the plan will differ though nothing happens; or 0 */

    ckpt_worker staging;
    int64_t staged_serial; /* 0 for a start from scratch */

    double retry_at;    /* clock_steady; after work that an outage has spoilt */
    double phase_began; /* clock_steady */
    supervisor_phase phase;
    int stage; /* how far `prepare` has got, from 0 */
    ckpt_space space;
} ckpt_duty;

/* workers.c */
/* The task returns an object. It changes nothing more once a folder has been away. */
bool ckpt_worker_start(ckpt_duty *d, ckpt_worker *w, worker_task task, void *context, errinfo *err);
/* False if a folder was away meanwhile. What the result says of the disk then counts for nothing,
 * and a survey is called for. */
bool ckpt_worker_is_believed(ckpt_duty *d, ckpt_worker *w, const json_t *result);
/* Whether it is too soon after that to start another. */
bool ckpt_workers_rest(ckpt_duty *d);

/* refresh.c */
/* Reads what the observer has added. */
void ckpt_observe(ckpt_duty *d);
void ckpt_survey_start(ckpt_duty *d);
void ckpt_survey_collect(ckpt_duty *d);
/* True once a survey that began after `stale` was set has been recorded. */
bool ckpt_refresh(ckpt_duty *d);

/* record.c */
/* Whether the attempt being settled ran to its end. */
bool ckpt_trainer_finished(const ckpt_duty *d);
/* Applies an event to the catalogue and records it; ownership passes. */
void ckpt_record(ckpt_duty *d, json_t *event);
void ckpt_record_entry(ckpt_duty *d, const catalog_entry *entry);
/* For every part of its save that has the health that it has. */
void ckpt_record_health(ckpt_duty *d, const catalog_entry *entry, checkpoint_health health,
                        const char *reason);
void ckpt_record_survey(ckpt_duty *d, const json_t *entries);
/* Records a `latest` event if the newest good checkpoint or the best has changed. */
void ckpt_record_latest(ckpt_duty *d);

/* scores.c */
void ckpt_take_point(ckpt_duty *d, const score_point *point);
/* A progress bar is no point until it is over, but a checkpoint may be written in its middle. */
void ckpt_take_bar(ckpt_duty *d);
/* Works out the scores that are still open; for good if the attempt is `over`. */
void ckpt_link_scores(ckpt_duty *d, bool over);
/* The oldest entry from which on the running attempt's saves may yet be scored, though training has
 * gone past them; or NULL. score.metric is yet to be printed, or a living process of the trainer
 * has read that one and none since, as an evaluator does that runs behind. */
const catalog_entry *ckpt_first_awaiting_score(ckpt_duty *d);
/* Whether the running attempt is young, and may yet want a pruned save. Until a late validation
 * comes, nothing tells it from a trainer that has only a loss; and one with several validation
 * scores may end by loading the best by another. */
bool ckpt_holds_pruned(const ckpt_duty *d);
void ckpt_forget_series(ckpt_duty *d);

/* plan.c */
/* In the order in which they are done: first what protects, then what frees room. */
typedef enum {
    TASK_DROP_COPY,
    TASK_SET_ASIDE,
    TASK_PUT_BACK, /* undoes TASK_PRUNE_TO_COPY */
    TASK_COPY,
    TASK_PRUNE_TO_COPY,
    TASK_PRUNE,
    TASK_HASH,
    TASK_PACK,
    TASK_NONE
} ckpt_task;
/* One for each entry, for the caller to free. */
NEVER_NULL ckpt_task *ckpt_plan(ckpt_duty *d);

/* maintenance.c */
/* False if there is nothing to do. */
bool ckpt_maintenance_start(ckpt_duty *d);
void ckpt_maintenance_collect(ckpt_duty *d);
/* In a worker. Fails without trying if the copy would leave too little room. */
bool ckpt_make_copy(const ckpt_duty *d, const catalog_entry *entry, digest_text *sum, errinfo *err);

/* images.c. While the latest image is unproved: the newest proved one, or else the one before it.
 */
const catalog_entry *ckpt_spare_image(const ckpt_duty *d);
/* Whether CRIU could not restore the last attempt's image. */
bool ckpt_restore_has_failed(const ckpt_duty *d);
/* Once an attempt has ended, so that the run goes on from an earlier one. */
void ckpt_reject_failed_image(ckpt_duty *d);

/* recall.c. For the attempt being settled; true while some have yet to be put back. */
bool ckpt_recall_pruned(ckpt_duty *d);

/* resume.c: the `prepare` hook. */
bool ckpt_prepare(ckpt_duty *d);
/* For the run's end: takes back rejections that did not help. */
void ckpt_reinstate(ckpt_duty *d);

/* stage.c. The result has `notes`; and `error`, the serial that is `damaged`, or else the `path` to
 * hand over with the `sums` that were read, as objects of `serial` and `sha256`. */
json_t *ckpt_stage_work(void *duty);
/* Has the run's pointers that name `from` name the like part of `to`'s save. */
void ckpt_redirect(const ckpt_duty *d, const checkpoint_pointers *pointers,
                   const catalog_entry *from, const catalog_entry *to, strvec *notes);
/* Those beside it, and in checkpoint.dir or else in the folder above. */
checkpoint_pointers ckpt_pointers_near(const ckpt_duty *d, const char *path);

/* archive.c. The result has `notes`, and perhaps `error`. */
json_t *ckpt_archive_work(void *duty);

/* continuation.c */
/* Records whether the running attempt went on from a checkpoint, once that shows or it is `over`.
 */
void ckpt_judge_continuation(ckpt_duty *d, bool over);
/* Whether it may yet show that it began afresh, even if it has read a checkpoint. */
bool ckpt_may_restart_afresh(const ckpt_duty *d);
/* Ends the run, with the cure, if its trainer has failed because checkpoint.dir was there. */
bool ckpt_fail_if_folder_refused(ckpt_duty *d);

/* space.c */
void ckpt_space_review(ckpt_duty *d, opt_int free_bytes, opt_int log_free_bytes);
void ckpt_space_warn_of_copy(ckpt_duty *d, const char *why);
/* In a worker. Fails with ENOSPC or EDQUOT unless a copy leaves the trainer room for two saves. */
bool ckpt_space_allows_copy(const ckpt_duty *d, const catalog_entry *entry, errinfo *err);
/* Whether the room left is so little that copies have to go. */
bool ckpt_space_is_short(const ckpt_duty *d);
