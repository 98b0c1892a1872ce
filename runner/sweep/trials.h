/* The controller's hold on its trials. For sweep/ only. */
#pragma once

#include "control/after.h"
#include "history/feed.h"
#include "run/ownership.h"
#include "sweep/packing.h"
#include "sweep/space.h"
#include "sweep/state.h"

/* A trial that has been started and is not settled. */
typedef struct {
    size_t index; /* in the sweep's state */
    run run;
    run_feed *feed; /* only for halving */
    run_summary summary;
    packing_mark mark;
    bool interrupted;  /* it ended with the sweep, so it waits for its turn to go on */
    bool revived;      /* it was lost before its first attempt, and has had its second chance */
    double checked_at; /* clock_steady; when its supervisor was last looked for */
    const char *told;  /* the last request that it got for the whole sweep */
} live_trial;

typedef struct {
    run run;
    settings *settings;
    sweep_space space;
    sweep_state state;
    ownership folder;
    live_trial *live;
    size_t live_count;
    json_t *points;    /* those that have a trial, as keys */
    int64_t position;  /* of the next trial to start */
    int64_t unstarted; /* trials that could not start; a resumed sweep tries them again */
    int64_t unstarted_in_a_row;
    opt_int jobs_allowed;             /* at a time, once the scheduler has refused one more */
    double refused_at, refusal_pause; /* clock_steady, and how long no job is submitted then */
    bool one_at_a_time;
    bool within_one_epoch; /* a trial has finished without passing epoch 1 */
    const char *ending;    /* "stop" or "kill", once that is asked for */
    packing packing;
    after_watch after;
    run_summary leader;
    json_t *savers;      /* by path: the first trial that had a checkpoint there */
    bool shares_names;   /* two trials have saved to one file */
    bool has_overlapped; /* two have trained at once */
    double last_change;  /* clock_steady */
} controller;

/* Applies an event, takes ownership of it and appends it. False if the disk has not taken it. */
bool controller_record(controller *c, json_t *event, bool sync);

/* Waits while the sweep's folder is away. Returns whether a call had failed by an outage. */
bool controller_outwait(controller *c);

/* Finds the trials that earlier controllers left unsettled. */
void trials_take_up(controller *c);
/* Looks at each trial, judges it, passes the sweep's requests on and settles it if it has ended. */
void trials_tend(controller *c);
/* Starts or continues one trial if there is room. */
void trials_start_next(controller *c);
/* Asks the paused trials to go on. */
void trials_unpause(controller *c);
size_t trials_count(const controller *c, run_status in_state);
/* Whether none runs and none is left to start. */
bool trials_are_done(const controller *c);
/* For when they are done: trains the best one again if another run has saved over its model. */
bool trials_repeat_lost_winner(controller *c);
void trials_let_go(controller *c);

/* In trials_saves.c, for trainers that save to a fixed name. */
void trials_watch_saves(controller *c, live_trial *live);
/* Whether trials have shown that they need folders of their own. */
bool trials_collide(const controller *c);
bool trials_has_lost_its_model(const controller *c, const char *id);

/* For gpu.memory = auto, in trials_packing.c. */
void trials_measure_packing(controller *c);
bool trials_may_pack_another(const controller *c, size_t active);
/* The sweep's settings as the next trial gets them. */
settings *trials_next_settings(const controller *c);
