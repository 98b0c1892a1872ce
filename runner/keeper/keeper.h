/* The small process that stands by one attempt's trainer on one node. It starts the ranks, adopts
 * their orphans, carries out orders, records the exits, and leaves no descendant behind. It needs
 * no supervisor to do so, and the trainer does not need it. */
#pragma once

#include "checkpoint/growth.h"
#include "launch/spec.h"
#include "os/family.h"
#include "os/spool.h"
#include "os/worker.h"
#include "queue/queue.h"
#include "run/containers.h"
#include "run/node.h"
#include "store/journal.h"

typedef struct {
    const char *run_dir;
    int64_t attempt;
    size_t node;        /* under MPI, the rank */
    bool adopt;         /* start nothing: take over what a dead keeper left */
    int reservation_fd; /* inherited, and passed on to the trainer, as is MPI's channel; or -1 */
} keeper_options;

/* *status is what to exit with: an MPI launcher learns from it that the rank failed. */
bool keeper_run(const keeper_options *options, int *status, errinfo *err);

/* The rest is shared by the keeper's files. */

/* Set in every trainer process to its node's folder, so that it can be found without its parent. */
#define KEEPER_MARK "RUNNER_NODE_DIR"

typedef struct {
    char *from, *to;
    int64_t offset;
} observed_copy;

/* {0} if the observer writes straight into the run's folder. */
typedef struct {
    char *dir;
    int fd;
    observed_copy *copies;
    size_t count;
} keeper_observed;

typedef struct {
    worker saver;
    char order[48];    /* that it is carrying out, */
    bool is_releasing; /* or clearing up after */
    char *tried;       /* as in image_order */
} keeper_images;

typedef struct {
    keeper_options options;
    attempt_spec spec;
    char *dir;
    journal records;
    node_report report;
    proc_list helpers; /* children that are the keeper's own, not the trainer's */
    run_containers containers;
    int sampler_fd;
    spool *spools;
    size_t spool_count;
    keeper_observed observed;
    keeper_images images;
    double beat_due; /* clock_steady */
    char ping[48];   /* the last order of that kind */

    char *ticket_name; /* NULL unless it is the first node's, and that has GPUs from the queue */
    queue_entry *ticket;
    int marks;

    bool stopping, killing;
    double deadline;     /* clock_steady */
    proc_list signalled; /* those that got the stop signal */
    bool has_signalled;
    double linger;    /* seconds that those which were spared get to end by themselves, */
    double last_seen; /* from when one that was signalled was last seen; clock_steady */
    growth_watch growth;
} keeper;

/* Applies a record to the report and appends it. Ownership passes. */
bool keeper_record(keeper *k, json_t *record, bool sync, errinfo *err);
/* Starts the node's ranks. None runs before all are on disk. */
bool keeper_start_ranks(keeper *k, errinfo *err);
/* Marks a child as the keeper's own. It is not signalled, and must end by itself. */
void keeper_add_helper(keeper *k, pid_t child);

/* For after a failed call. If errno tells of an outage, waits a moment and returns true. */
bool keeper_outwait(keeper *k);
/* Writes the pending records, for as long as the folder is away. */
bool keeper_flush(keeper *k, bool sync, errinfo *err);

NEVER_NULL char *keeper_log_path(const keeper *k, size_t local_rank);
/* Returns what a rank writes to, or -1. */
int keeper_open_log(keeper *k, const char *path, errinfo *err);
/* First of all; an adopting keeper takes over what its predecessor was copying. */
void keeper_begin_logs(keeper *k);
void keeper_tend_logs(keeper *k);
/* Returns when all output is in the logs. */
void keeper_finish_logs(keeper *k);

void keeper_open_observed(keeper *k);
/* Returns the path that stands for the rank's log before the observer. */
NEVER_NULL char *keeper_observe_rank(keeper *k, const char *log);
NEVER_NULL char *keeper_observed_path(const keeper *k, const char *log);
void keeper_copy_observed(keeper *k);
void keeper_finish_observed(keeper *k);

void keeper_find_ticket(keeper *k);
/* As queue_mark, for the node's GPUs. */
int keeper_mark_gpus(const keeper *k);
void keeper_tend_ticket(keeper *k);
void keeper_leave_ticket(keeper *k);
/* False while the run is paused, as its GPUs may be another's. Its supervisor thaws it then. */
bool keeper_may_thaw(const keeper *k);

/* Whether the command involves a container engine. */
bool keeper_expects_containers(const keeper *k);
/* Learns of new containers. Returns whether a process of any lives. */
bool keeper_tend_containers(keeper *k);
/* Kills those that still run, though this host may not show them. */
void keeper_end_containers(keeper *k);
/* Signals one process of the trainer, if need be through its container's engine. */
bool keeper_signal(const keeper *k, const proc_info *process, int signal_number);

/* Begins on that order, unless it has to wait. */
void keeper_make_image(keeper *k, const char *order);
/* Answers it once that is done. True if it was the last, and the trainer is to be killed. */
bool keeper_collect_image(keeper *k);
void keeper_finish_images(keeper *k);

/* Every living process of the trainer. */
proc_list keeper_members(const keeper *k);
void keeper_send_save(keeper *k, const char *order);
void keeper_begin_stop(keeper *k, double grace);
/* Carries a stop forward. */
void keeper_press(keeper *k, const proc_list *members);
