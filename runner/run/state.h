/* What a run's events add up to. run_state_apply is pure, so the supervisor, its successor and
 * every reader arrive at the same state. run/events.h lists the events. */
#pragma once

#include "launch/placement.h"
#include "run/link.h"
#include "run/terms.h"

#include <sys/types.h>

typedef struct {
    int64_t number;
    double started;
    opt_real ended;    /* unknown while it runs */
    double last_seen;  /* that; or if nobody saw it end, its last sign of life */
    double clock_step; /* how far the clock was set forward meanwhile; known at its end */
    opt_real outage;   /* when the last one ended that came before what follows it was decided */
    placement where;
    char *checkpoint;     /* what it was given to continue from, or NULL */
    char *resumed_from;   /* what it was seen to continue from, or NULL */
    bool resume_unproved; /* that has yet to show */
    opt_int batch_size;
    size_t mpi_ranks; /* on each node; 0 without MPI */
    stop_motive motive;
    char *motive_text;
    int64_t stops_refused; /* called off for want of an image; motive_text then says why */
    opt_int exit_code;     /* 128 + N after signal N; unknown if its keeper died */
    int signal;
    char *cause;     /* a failure_cause's name, or NULL */
    char *evidence;  /* the log line that shows it, or NULL */
    bool unstarted;  /* trainer.setup failed or the program could not be run */
    bool unfinished; /* its log shows that there was more to train */
    bool decided;    /* what follows it has been settled */
    char *decision;  /* that, in words; may be NULL */
} run_attempt;

typedef struct {
    double time;
    note_level level;
    char *text;
} run_note;

typedef struct {
    char *dir, *volume, *host;
} run_volume;

typedef enum { PAUSE_NONE, PAUSE_BEGUN, PAUSE_DONE } pause_progress;

typedef struct {
    pause_progress progress;
    pid_t suspended; /* the process whose GPU memory is out, or 0 */
    char *yielded;   /* whom it made way for; NULL unless gpu.yield paused it */
} pause_state;

/* Unix times; `to` is infinite while it lasts. */
typedef struct {
    double from, to;
} time_span;

typedef struct {
    run_status status;
    char *reason;    /* why it waits, is paused or has ended; else the last call for attention */
    char *attention; /* that last call, which stays while the run goes on */
    char *failure;   /* a failure_cause's name, once it has failed */
    opt_real ended;
    run_attempt *attempts;
    size_t attempt_count;
    placement where;        /* the latest placement; no nodes before the first */
    char *ticket;           /* its place in the GPU queue */
    opt_int gpu_count;      /* per node, fixed by the first placement */
    opt_int measured_slice; /* for gpu.memory = auto; 0 for whole GPUs */
    strvec assignments;     /* KEY=VALUE from `resume` */
    strvec changes;         /* KEY=VALUE from recoveries */
    run_link after;
    struct {
        move_stage stage; /* until it is resumed */
        char *key;
    } move;
    char *checkpoint;
    opt_real checkpoint_written;
    char *best_checkpoint;
    /* Each counts since the last checkpoint that went further than any before it. */
    int64_t restarts, rollbacks, stalls;
    time_span back_off; /* before the next attempt */
    bool requeue;       /* the last attempt was stopped to yield its GPUs, and the run goes on */
    pause_state pause;
    time_span *pauses; /* all so far */
    size_t pause_count;
    run_volume *volumes; /* forgotten when `resume` names a folder */
    size_t volume_count;
    run_note *notes; /* the latest few hundred */
    size_t note_count;
    int64_t notes_dropped;
    bool released;
} run_state;

/* Status 0 is no success if the log shows a failure, or a signal that cut the training short. */
static inline bool attempt_succeeded(const run_attempt *attempt) {
    return run_exit_is_success(attempt->exit_code) && !attempt->cause && !attempt->signal;
}

/* Whether it ended during an outage or just after, and so perhaps of it. */
static inline bool attempt_met_outage(const run_attempt *attempt) {
    const double seconds_to_die = 10;
    return attempt->outage.known && attempt->outage.value > attempt->ended.value - seconds_to_die;
}

/* Whether it may be training on another host, and so must not be resumed here. */
static inline bool run_state_is_held(const run_state *state) {
    return state->move.stage == MOVE_LEFT || state->move.stage == MOVE_ARRIVED;
}

void run_state_apply(run_state *state, const json_t *event);
void run_state_free(run_state *state);
/* Between the first attempt's start and the run's end: the seconds in which no trainer worked, as
 * the run was stopped, queued, paused or lost; and `since` when none does, if none does now. */
double run_state_idle(const run_state *state, opt_real *since);
/* One, or under MPI one for each rank. */
size_t attempt_keepers_per_node(const run_attempt *attempt);
/* NULL before the first. */
const run_attempt *run_state_last_attempt(const run_state *state);
/* The last attempt if its exit is not recorded, else NULL. */
const run_attempt *run_state_open_attempt(const run_state *state);
/* Whether it has been warned that another run writes over its checkpoints. */
bool run_state_was_written_over(const run_state *state);
