/* Both ends of the talk between a supervisor and its keepers, which goes through files so that it
 * works across the nodes of a shared file system.
 *
 * Down: empty files in attempts/N/orders. Up: attempts/N/node-K/keeper.M, a journal of
 *   keeper {process}   started {ranks}   signalled {order, reached, text}
 *   exited {rank, code, signal, seconds}   ordered {}   leftover {name}   refused {text}   done {}
 * M is above 1 only for a keeper that took over a dead one's trainer. */
#pragma once

#include "os/proc.h"
#include "run/state.h"

typedef struct {
    proc_ref process;
    bool exited;
    double time;       /* of its exit */
    opt_real seconds;  /* that it had run by then, on a steady clock */
    opt_int exit_code; /* 128 + N after signal N; unknown if its keeper died */
    int signal;
} rank_report;

typedef struct {
    int64_t keepers; /* how many there have been */
    proc_ref keeper; /* the latest */
    double started;  /* Unix time */
    rank_report *ranks;
    size_t rank_count;
    bool ordered;         /* it was told to stop the trainer */
    bool done;            /* no process of the trainer is left */
    bool in_doubt;        /* its records cannot be read, or it is on another host of this name */
    char save_order[48];  /* the last one carried out, */
    int64_t save_reached; /* and how many processes caught it */
    char save_text[600];  /* the image that it made, or if none did, why not */
    char save_doubt[200]; /* why that image was not restored on trial, though it was due */
    char leftover[16];    /* a program that the trainer left running when it ended */
    char refusal[400];    /* why the keeper could not start the trainer */
    int64_t offset;       /* how far the latest journal has been read */
} node_report;

typedef struct {
    node_report *nodes; /* by keeper: under MPI, each rank counts as a node */
    size_t node_count;
} attempt_report;

#define AUTO_REPORT AUTO(attempt_report_free) attempt_report

/* A journal_visitor over a node_report. */
void node_report_apply(void *report, const json_t *record);
/* Reads what is new into a report that starts as {0}. */
void node_report_refresh(node_report *node, const char *node_dir);
void attempt_report_refresh(attempt_report *report, const char *run_dir,
                            const run_attempt *attempt);
/* Takes a keeper that will write no more as done, and its ranks' exit codes as unknown. */
void node_report_abandon(node_report *node);
void attempt_report_free(attempt_report *report);
/* ALIVE while its keeper or a rank lives; ELSEWHERE if that cannot be told from here. */
proc_life node_life(const node_report *node);
proc_life attempt_life(const attempt_report *report);

typedef struct {
    size_t node, local_rank;
} rank_position;

/* The rank whose exit is the attempt's: the first to fail, else one whose code is unknown, else
 * the first. NULL if none has started. `position` may be NULL. */
const rank_report *attempt_verdict(const attempt_report *report, rank_position *position);

/* By how many seconds the clock was set forward while the trainer ran, or so far if it runs on this
 * host. A difference of Unix times across the attempt is too long by that much. */
double attempt_clock_step(const attempt_report *report);

/* The name of the attempt's ticket in the first node's GPU queue, for its keeper; NULL for none. */
bool attempt_store_ticket(const char *run_dir, int64_t attempt, const char *name, errinfo *err);
char *attempt_read_ticket(const char *run_dir, int64_t attempt);

#define ORDER_TERMINATE "terminate" /* the stop signal, and a kill after the grace */
#define ORDER_KILL "kill"
#define ORDER_DISMISS "dismiss"         /* under MPI: all ranks are done, so the keepers may exit */
#define ORDER_PING "ping-"              /* and a number: a heartbeat now */
#define ORDER_WRITTEN_OFF "written-off" /* a kill; keepers out of sight count as done */
#define ORDER_SAVE "save-"              /* and a number: the checkpoint signal, or an image */
/* Endings of an order for an image: if it is good, kill the trainer; only see that it would be. */
#define ORDER_LAST "-last"
#define ORDER_REHEARSAL "-rehearsal"

/* Gives all of an attempt's keepers an order, and wakes those on this host. Those get the first two
 * orders as a signal too, so that a full disk cannot keep a run from being stopped. */
bool attempt_order(const attempt_report *report, const char *run_dir, int64_t attempt,
                   const char *order, errinfo *err);
/* Only the signals of that, for a command that can write nothing. */
void attempt_signal_keepers(const attempt_report *report, const char *order);
/* Appends the standing orders. */
void attempt_read_orders(const char *run_dir, int64_t attempt, strvec *orders);

/* Makes a supervisor or a keeper look at its files now. Harmless to any other process. */
#define SIGNAL_WAKE SIGURG
#define SIGNAL_TERMINATE (SIGRTMIN + 1)
#define SIGNAL_KILL (SIGRTMIN + 2)
