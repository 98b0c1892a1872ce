/* The one process that owns an active run: a poll loop that takes it through its phases and
 * carries out the policy's decisions. This header is for the phases and the duties. */
#pragma once

#include "history/feed.h"
#include "reserve/reserve.h"
#include "run/events.h"
#include "run/node.h"
#include "run/ownership.h"

typedef enum {
    PHASE_PLACE,   /* getting GPUs, after any back-off */
    PHASE_PREPARE, /* choosing what to resume from, then launching */
    PHASE_RUN,     /* until no process of the attempt is left */
    PHASE_SETTLE,  /* last looks at its log and checkpoints, then the decision */
    PHASE_DONE,
} supervisor_phase;

typedef struct stop_sequence stop_sequence;

/* The keeper that this supervisor started for a node. */
typedef struct {
    pid_t pid;  /* 0 once reaped */
    int status; /* then, as from spawn_wait */
    int replacements;
    double replace_after; /* clock_steady */
} keeper_child;

typedef struct {
    run run;
    settings *settings;  /* as written, with every change so far */
    settings *resolved;  /* for the latest attempt, or as for a first one */
    const char *job_tag; /* of the run's batch job that it is in, or NULL */
    supervisor_phase phase;
    reservation *reservation; /* NULL while it holds no place in this host's queue */
    attempt_report report;    /* of the latest attempt */
    run_feed *feed;
    score_progress progress; /* as of this turn */
    bool reading_behind;     /* the log is ahead of `progress` */
    char *resume_from;       /* for the next attempt; a `prepare` hook sets it */
    bool inherited_attempt;  /* the latest attempt was started by an earlier supervisor */
    double last_activity;    /* clock_steady of the last output or checkpoint */
    double log_read;         /* Unix time; whatever was printed before it has been read */
    double checkpoint_grew;  /* clock_steady; when one was last seen being written */
    char *last_saved;     /* the last good checkpoint to appear, be it fit to resume from or not, */
    double last_saved_at; /* and the Unix time when it was written */

    strvec *last_warnings; /* the caller's, for trouble after the last event */

    /* The rest is the loop's own. */
    const struct duty *const *duties;
    ownership folder;
    stop_sequence *stopping;
    void **duty_data;
    size_t duties_passed;
    double not_before; /* clock_steady; the end of a back-off */
    double next_turn;  /* clock_steady */
    bool placed;
    char *placement_remark; /* why it got these GPUs, until the attempt has said so */
    keeper_child *keepers;  /* by node of the latest attempt */
    double summary_due;
} supervisor;

/* Applies an event (from run/events.h; ownership passes) and appends it. False if the disk has
 * not taken it yet; it is tried again on every turn. `sync` is for what a later step relies on. */
bool supervisor_record(supervisor *sup, json_t *event, bool sync);
/* Shown by `train` and in `status RUN`. The same text twice in a row is noted once. */
void supervisor_note(supervisor *sup, note_level level, const char *format, ...) PRINTF_LIKE(3, 4);
void supervisor_reply(supervisor *sup, const char *request_name, bool ok, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* The summary as of now; borrowed until the next call. */
const run_summary *supervisor_summarise(supervisor *sup);
/* Has the next turn come within that many seconds. A child's exit, a job's too, brings one at
 * once. */
void supervisor_wake_in(supervisor *sup, double seconds);

/* Records that the run is queued, and why, unless that is what it says already. */
void supervisor_wait_for(supervisor *sup, const char *why);
/* Records the placement and moves on to PHASE_PREPARE. */
void supervisor_place(supervisor *sup, const placement *where);
/* Gives up the placement and its GPUs; the next attempt queues anew. */
void supervisor_unplace(supervisor *sup);
/* Sends checkpoint.signal. Returns the order's name, for supervisor_save_reached. */
NEVER_NULL char *supervisor_order_save(supervisor *sup);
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
