/* The one process that owns an active run: a poll loop that takes it through its phases and
 * carries out the policy's decisions. This header is all that the duties know of it. */
#pragma once

#include "reserve/reserve.h"
#include "run/events.h"
#include "run/node.h"
#include "run/summary.h"

typedef enum {
    PHASE_PLACE,   /* getting GPUs, after any back-off */
    PHASE_PREPARE, /* choosing what to resume from, then launching */
    PHASE_RUN,     /* until no process of the attempt is left */
    PHASE_SETTLE,  /* a last reading of its log and checkpoints, then the decision */
    PHASE_DONE,
} supervisor_phase;

typedef struct supervisor supervisor;

/* How far the trainer's output has been read, as of this turn. */
typedef struct {
    int64_t attempt, offset; /* the attempt being read, and how many of its bytes have been */
    bool behind;             /* the log is ahead of supervisor_progress */
    bool inherited;          /* the latest attempt was started by an earlier supervisor */
    double read_until;       /* Unix time; whatever was printed before it has been read */
} supervisor_reading;

typedef struct {
    double last;            /* clock_steady of the last score or checkpoint */
    double scored_after;    /* Unix time; the last score was written no earlier */
    double checkpoint_grew; /* clock_steady; when one was last seen being written */
    char *saved;            /* the last good checkpoint to appear, fit to resume from or not, */
    double saved_at;        /* and the Unix time when it was written */
} supervisor_activity;

/* What a duty may read. All of it is borrowed, and may change with any call further down. */

const run *supervisor_run(const supervisor *sup);
const run_state *supervisor_state(const supervisor *sup);
/* As written, with every change so far. */
const settings *supervisor_settings(const supervisor *sup);
/* For the latest attempt, or as for a first one. */
const settings *supervisor_resolved(const supervisor *sup);
supervisor_phase supervisor_phase_of(const supervisor *sup);
/* The keepers' reports of the latest attempt. */
const attempt_report *supervisor_report(const supervisor *sup);
supervisor_reading supervisor_reading_of(const supervisor *sup);
const score_progress *supervisor_progress(const supervisor *sup);
/* A value of the metric that a point gave there, or the more exact one of a score file. */
double supervisor_exact_score(const supervisor *sup, opt_real epoch, opt_int step, double value);
const supervisor_activity *supervisor_activity_of(const supervisor *sup);
/* Whether it has begun to stop the running attempt. */
bool supervisor_is_stopping(const supervisor *sup);
/* Of the run's batch job that it is in, or NULL. */
const char *supervisor_job_tag(const supervisor *sup);
/* Its number among the run's owners. */
int64_t supervisor_number(const supervisor *sup);
/* Its place in this host's GPU queue, or NULL. Only supervisor_unplace releases it. */
reservation *supervisor_reservation(const supervisor *sup);
/* The summary as it was last worked out. */
const run_summary *supervisor_last_summary(const supervisor *sup);

/* What a duty may do. */

/* The trainer has shown that it is at work; `saving` if by a checkpoint that grew. */
void supervisor_saw_activity(supervisor *sup, bool saving);
/* A good checkpoint has appeared, written at that Unix time. */
void supervisor_saw_checkpoint(supervisor *sup, const char *path, double written);
/* The run needs that folder, so it is waited for whenever its volume is away. */
void supervisor_rely_on(supervisor *sup, const char *dir);
/* Whether one of those is away; and whether the attempt is being settled without it, as whoever
 * stops a run, or a job that ends, cannot wait. */
bool supervisor_lacks_folder(const supervisor *sup);
bool supervisor_has_given_up(const supervisor *sup);
/* Whether a worker's result, from run_volumes_visit, can be acted on. If not, the work is to be
 * done again in a moment; `prepare` and `settle` hooks rest while a folder is away. `doubts`
 * starts as 0, and counts for one kind of work. */
bool supervisor_accepts(supervisor *sup, const json_t *result, int *doubts);
/* In a `prepare` hook: what the next attempt continues from, or NULL. */
void supervisor_resume_from(supervisor *sup, const char *path);
const char *supervisor_resuming_from(const supervisor *sup);
/* For a paused run: queues for the GPUs that it had, with a new ticket if its own is gone. */
bool supervisor_rejoin_queue(supervisor *sup, errinfo *err);
/* Kills what is left of an attempt whose job is over, and waits a moment for it to go. */
void supervisor_abandon_attempt(supervisor *sup);
/* In a `close` hook, when no event can be recorded any more. */
void supervisor_warn_late(supervisor *sup, const char *format, ...) PRINTF_LIKE(2, 3);

/* Applies an event (from run/events.h; ownership passes) and appends it. False if the disk has
 * not taken it yet; it is tried again on every turn. `sync` is for what a later step relies on. */
bool supervisor_record(supervisor *sup, json_t *event, bool sync);
/* Derives the settings anew after an event that changed them; on failure the run ends. */
bool supervisor_load_settings(supervisor *sup);
/* Shown by `train` and in `status RUN`. The same text twice in a row is noted once. */
void supervisor_note(supervisor *sup, note_level level, const char *format, ...) PRINTF_LIKE(3, 4);
void supervisor_reply(supervisor *sup, const char *request_name, bool ok, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* The summary as of now; borrowed until the next call. */
const run_summary *supervisor_summarise(supervisor *sup);
/* Has the next turn come within that many seconds. A child's exit, a job's too, brings one at
 * once. */
void supervisor_wake_in(supervisor *sup, double seconds);
/* Reads what the trainer has printed since this turn began. Not for a `score` hook. */
void supervisor_read_output(supervisor *sup);

/* Records that the run is queued, and why, unless that is what it says already. */
void supervisor_wait_for(supervisor *sup, const char *why);
/* Records the placement and moves on to PHASE_PREPARE. */
void supervisor_place(supervisor *sup, const placement *where);
/* Gives up the placement and its GPUs; the next attempt queues anew. */
void supervisor_unplace(supervisor *sup);
/* For gpu.memory = auto: from now on it takes that much of each GPU, or all of it for 0. A running
 * attempt only gives up the rest of its reservation, and is not held to the slice. */
void supervisor_resize(supervisor *sup, int64_t slice);
/* Asks for a checkpoint. Returns the order's name, for supervisor_save_reached. */
NEVER_NULL char *supervisor_order_save(supervisor *sup);
/* The same with an ending from run/node.h. */
NEVER_NULL char *supervisor_order_save_as(supervisor *sup, const char *ending);
/* Whether an image has been ordered and is not yet made or refused. */
bool supervisor_save_is_pending(const supervisor *sup);
/* How many processes caught that order; unknown until every keeper has answered. */
opt_int supervisor_save_reached(const supervisor *sup, const char *order);
/* Ends the running attempt gracefully; the policy then acts on the motive. STOP_ASKED overrides a
 * motive already given. With no attempt running, STOP_ASKED ends the run. */
void supervisor_stop(supervisor *sup, stop_motive motive, const char *text);
/* Stops the running attempt as STOP_ASKED does, and then has the run queue again. */
void supervisor_stop_to_yield(supervisor *sup, const char *text);
/* Ends the run. No attempt may be running. `failure` may be NULL. */
void supervisor_end(supervisor *sup, run_status status, const char *failure, const char *reason);
/* Lets go of a run that has not ended, for a later supervisor to take up. */
void supervisor_leave(supervisor *sup);
