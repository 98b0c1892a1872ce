/* The little that lists of runs need, kept current by the supervisor in one small file. It is a
 * cache: without it, the same is worked out from the events. To add a field, add it here and to
 * the table in summary.c. */
#pragma once

#include "os/proc.h"
#include "run/node.h"
#include "run/run.h"
#include "scores/reader.h"

/* Every string is owned and may be NULL, but for id. */
typedef struct {
    char *id;
    char *name;
    char *sweep;  /* the sweep that it is a trial of */
    char *kind;   /* RUN_KIND_SWEEP for a sweep itself, */
    char *leader; /* and then its best trial so far */
    run_status status;
    char *reason;
    char *failure;
    opt_int exit_code;
    char *host;
    opt_int pid; /* the trainer's, while it lives */
    char *job_id;
    opt_int attempt;
    char *gpus;  /* the first node's indices, as "0,1"; "" on the CPU; NULL before a placement */
    char *nodes; /* JSON text: [{"host", "gpus", "pids"}] */
    opt_int batch_size;
    opt_real epoch;
    opt_int total_epochs;
    opt_int step;
    opt_int total_steps;
    opt_real fraction;
    opt_real loss;
    char *curve; /* recent losses, separated by spaces */
    char *headline;
    opt_real headline_value;
    char *metric;
    opt_int maximise;
    opt_real best;
    char *best_checkpoint;
    char *checkpoint;
    opt_real checkpoint_written;
    opt_real steps_per_second;
    opt_real eta;
    opt_real joules;
    opt_int peak_gpu_bytes;
    opt_real created, started, ended;
    opt_real idle, idle_since; /* as from run_state_idle */
    opt_real updated;          /* the supervisor's heartbeat */
    char *code;                /* the digest of its snapshot */
    char *workdir;             /* where its relative paths start */
    char *supervisor;          /* JSON text of its proc_ref, while the run is active */
} run_summary;

#define AUTO_SUMMARY AUTO(summary_free) run_summary

void summary_free(run_summary *s);
/* Sets the fields that follow from the manifest and the events. */
void summary_take_state(run_summary *s, const run *r);
/* Sets pid, gpus and nodes, once the status is known. */
void summary_take_nodes(run_summary *s, const run_state *state, const attempt_report *report);
/* Sets the fields that follow from the log. */
void summary_take_progress(run_summary *s, const score_progress *progress);
/* Names this process as the run's owner, or nobody. */
void summary_take_owner(run_summary *s, bool is_owner);

/* How long its trainers have worked, so far. */
opt_real summary_seconds(const run_summary *s);

void summary_format(const run_summary *s, buffer *out);
/* False for text that is no whole summary of a format that this release reads. */
bool summary_parse(char *text, size_t length, run_summary *s);
/* `path` is relative to the open folder `dir_fd`, or AT_FDCWD. */
bool summary_read(int dir_fd, const char *path, run_summary *s);
/* The same from a run's folder. */
bool summary_load(const char *run_dir, run_summary *s);
/* Stamps it with the time and stores it in the run's folder: if it differs from `written`, the
 * caller's memory of the last one, if a heartbeat is due, or if it is to be `durable`. */
void summary_publish(const char *run_dir, run_summary *s, buffer *written, bool durable);
/* The run as `status --json` shows it. */
json_t *summary_to_json(const run_summary *s);
