/* The supervisor's data and parts. Only files of supervisor/ include this. */
#pragma once

#include "history/feed.h"
#include "os/worker.h"
#include "run/ownership.h"
#include "supervisor/duty.h"

typedef struct stop_sequence stop_sequence;

/* The keeper that this supervisor started for a node. */
typedef struct {
    pid_t pid;            /* 0 once reaped */
    int status;           /* then, as from spawn_wait */
    int replacements;     /* since the last outage */
    double replace_after; /* clock_steady */
} keeper_child;

/* Times are clock_steady. */
typedef struct {
    worker check;
    double began, due;
    supervisor_phase checked_in;
    bool confirmed;   /* all were there in this phase */
    bool is_given_up; /* the user has asked for a stop */
    char *why_away;   /* NULL while none is */
    double away_since;
    bool has_called;
} volume_watch;

/* supervisor/supervisor.h explains the fields that duties can read. */
struct supervisor {
    run run;
    ownership folder;
    settings *settings, *resolved;
    const char *job_tag;
    supervisor_phase phase;
    double next_turn;      /* clock_steady */
    double summary_due;    /* clock_steady */
    time_span doubt;       /* clock_steady; the latest stretch in which calls kept failing */
    strvec *last_warnings; /* the caller's */

    const duty *const *duties;
    void **duty_data;
    size_t duties_passed; /* in this phase */

    double not_before; /* clock_steady; the end of a back-off */
    reservation *reservation;
    bool placed;
    char *placement_remark; /* why it got these GPUs, until the attempt has said so */
    char *resume_from;

    volume_watch volumes;

    attempt_report report;
    keeper_child *keepers; /* by node of the latest attempt */
    bool inherited_attempt;
    bool stop_is_firm; /* a sweep wants it, with or without an image */
    stop_sequence *stopping;
    char save_order[48]; /* the last that it gave in this attempt */

    run_feed *feed;
    score_progress progress;
    bool reading_behind;
    double log_read;
    supervisor_activity activity;
};

/* Each does one turn's work in its phase. */
void phase_place(supervisor *sup);
void phase_prepare(supervisor *sup);
void phase_run(supervisor *sup);
void phase_settle(supervisor *sup);

void supervisor_enter(supervisor *sup, supervisor_phase phase);
/* Has PHASE_PLACE wait for what is left of the recorded back-off. */
void supervisor_take_back_off(supervisor *sup);
/* Reads the output from its start, with the score settings as they are now. */
bool supervisor_open_feed(supervisor *sup, errinfo *err);
/* Writes the summary if it is due. `durable` makes it so now, and proof against a power cut. */
void supervisor_publish(supervisor *sup, bool durable);

/* Returns when the run's folder is not away. It gives no duty a turn meanwhile. */
void supervisor_outwait(supervisor *sup);
/* For between two turns. It waits out any outage first, as that is when owners are written off. */
bool supervisor_is_written_off(supervisor *sup);
/* Whether no call has failed by an outage in this turn. If one has, what was read may be wrong, and
 * a step that cannot be taken back is left to the next turn. */
bool supervisor_is_sure(supervisor *sup);

static inline bool is_between_attempts(const supervisor *sup) {
    return sup->phase == PHASE_PREPARE || sup->phase == PHASE_SETTLE;
}

/* Records the volumes of checkpoint.dir and trainer.dir, unless they are known. */
void volumes_record(supervisor *sup);
/* For every turn. False while the phase has to wait for them. */
bool volumes_tend(supervisor *sup);
void volumes_begin_turn(const supervisor *sup);
void volumes_forget(supervisor *sup);

/* Starts a keeper for one node of the latest attempt. */
bool keepers_start(supervisor *sup, size_t node, bool adopt, errinfo *err);
/* Forgets the last attempt's keepers and reads the latest's. */
void keepers_reset(supervisor *sup);
/* Replaces dead keepers. True once every node is done. */
bool keepers_tend(supervisor *sup);

/* Carries a stop forward. */
void stopping_tick(supervisor *sup);
void stopping_kill(supervisor *sup);
void stopping_forget(supervisor *sup);

void requests_serve(supervisor *sup);
/* Continues the run if a `resume` is waiting for the last attempt to be settled. */
bool requests_take_resume(supervisor *sup);
/* Continues the run as a `resume` without settings would. */
void requests_requeue(supervisor *sup);

/* As supervisor_main, but as the command of one of the run's batch jobs. */
bool supervisor_run_in_job(const duty *const *duties, const char *run_dir, const char *job_tag,
                           bool *claimed, strvec *warnings, errinfo *err);
