/* Every event that the owner of a run or a sweep records. Each constructor returns a record made
 * now, whose fields have the names of its parameters; any text may be NULL.
 *
 * run/state.h reduces them to a run's state. The catalogue, the batch jobs and a sweep's trials are
 * read from the same events by catalog/catalog.h, cluster/jobs.h and sweep/state.h. Readers skip
 * kinds and fields that they do not know, so adding either keeps the folder's format. */
#pragma once

#include "launch/placement.h"
#include "os/proc.h"
#include "run/link.h"
#include "run/terms.h"

/* Stored by name. */
typedef enum {
    EVENT_UNKNOWN,
    EVENT_RESUMED,
    EVENT_AFTER,
    EVENT_WAITING,
    EVENT_PLACED,
    EVENT_SIZED,
    EVENT_ATTEMPT,
    EVENT_STOPPING,
    EVENT_EXITED,
    EVENT_DECIDED,
    EVENT_PAUSING,
    EVENT_PAUSED,
    EVENT_UNPAUSED,
    EVENT_NOTE,
    EVENT_TAKEN,
    EVENT_REPLY,
    EVENT_ENDED,
    EVENT_RELEASED,
    EVENT_VOLUME,
    EVENT_OUTAGE,
    EVENT_MOVE,
    EVENT_DAMAGE, /* made up by store/journal.h for a line that it cannot read */
    EVENT_FOLDER,
    EVENT_CHOSEN,
    EVENT_CONTINUED,
    EVENT_CHECKPOINT,
    EVENT_LATEST,
    EVENT_JOB_INTENDED,
    EVENT_JOB_SUBMITTED,
    EVENT_JOB_REFUSED,
    EVENT_JOB_STARTED,
    EVENT_JOB_ENDING,
    EVENT_JOB_CLOSED,
    EVENT_RELAY,
    EVENT_TRIAL,
    EVENT_RUNG,
    EVENT_SETTLED,
} event_kind;

event_kind events_kind(const json_t *event);

/* Runs and sweeps. */

/* It is continued, with these KEY=VALUE words; the restart counters start again. */
json_t *events_resumed(const strvec *assignments);
/* Those in its run.after have finished, or a checkpoint that it has from them has moved. */
json_t *events_after(const run_link *link);
json_t *events_note(note_level level, const char *text);
/* This owner will reply to the request. */
json_t *events_taken(const char *request_name);
json_t *events_reply(const char *request_name, bool ok, const char *text);
json_t *events_ended(run_status status, const char *failure, const char *reason);
/* The owner has written its last. */
json_t *events_released(void);

/* A folder that the run needs lies on that volume of that host, as os/volume.h names them. */
json_t *events_volume(const char *dir, const char *volume, const char *host);
/* One of the run's folders was away until now. The text becomes a note. */
json_t *events_outage(const char *text);
/* An ended run has reached that stage, and is stopped for the reason in `text`. `key` names its
 * copy on the target. `shared`, which is borrowed and may be NULL, has the stamps of checkpoints
 * that are now another run's too. */
json_t *events_move(move_stage stage, const char *key, const char *text, json_t *shared);

/* Attempts. */

json_t *events_waiting(const char *why);
json_t *events_placed(const placement *nodes, const char *ticket);
/* gpu.memory = auto has come to that many bytes of each GPU, or 0 for all of it. */
json_t *events_sized(int64_t slice);
/* Synced before its keeper starts. `mpi_ranks` is for each node, and 0 without MPI. */
json_t *events_attempt(int64_t number, const char *checkpoint, opt_int batch_size,
                       size_t mpi_ranks);
/* runner itself is ending the attempt. With `requeue` it does so to yield its GPUs, and the run
 * queues again unless a later `stopping` says otherwise. STOP_NONE calls a stop off. */
json_t *events_stopping(stop_motive why, const char *text, bool requeue);

typedef struct {
    opt_real time;    /* now, if unknown */
    opt_real printed; /* then: when its log was last written */
    opt_int code;
    int signal;
    double clock_step; /* as from attempt_clock_step */
    const char *cause, *evidence;
    bool unstarted, unfinished; /* as in run_attempt */
    bool ordered;               /* its keeper was told to stop it */
} attempt_exit;

json_t *events_exited(const attempt_exit *how);
/* The run goes on as run/policy.h chose, with these KEY=VALUE words, after `delay` seconds. */
json_t *events_decided(const char *action, const char *text, const strvec *changes, double delay);

/* Pauses. `pausing` is synced before the trainer is touched, and is closed by either of the other
 * two. `pid` is the process whose GPU memory is out, or 0; `yielded` is whom it made way for. */

json_t *events_pausing(void);
json_t *events_paused(const char *text, pid_t pid, const char *yielded);
json_t *events_unpaused(void);

/* Checkpoints. */

/* checkpoint.existing has been dealt with there. */
json_t *events_folder(const char *dir);
/* The next attempt is given that entry. */
json_t *events_chosen(int64_t serial);
/* The latest attempt has been seen to go on from that checkpoint; NULL if it has not. */
json_t *events_continued(const char *checkpoint);
/* Replaces the entry of that serial; catalog_entry_event adds the entry's other fields. */
json_t *events_checkpoint(int64_t serial);
/* The newest good checkpoint and the best. If the first went further than any before it, the
 * catalogue adds `further` and how far. */
json_t *events_latest(const char *checkpoint, opt_real written, const char *best);

/* Batch jobs, each known by its tag. */

/* On disk before the scheduler hears of it. */
json_t *events_job_intended(const char *tag, const char *scheduler);
json_t *events_job_submitted(const char *tag, const char *id, const char *cluster);
/* No job was made. `usage` if the settings are to blame. */
json_t *events_job_refused(const char *tag, const char *text, bool usage);
/* Again after each requeue. */
json_t *events_job_started(const char *tag, const char *id);
json_t *events_job_ending(const char *tag, const char *cause);
/* The run expects nothing more of it. */
json_t *events_job_closed(const char *tag);
/* See control/relay.h. */
json_t *events_relay(const proc_ref *process);

/* A sweep's trials. */

/* Synced before the trial's supervisor starts. If `again`, it repeats a trial whose model was lost,
 * and takes that one's place once it has finished. */
json_t *events_trial(const char *id, int64_t point, const strvec *values, bool again);
/* Halving has judged it. */
json_t *events_rung(const char *id, int64_t rung, const char *metric, double value, bool cut);
/* It has ended, and resuming the sweep leaves it so. If `refused`, the scheduler took no job for
 * it, so it is removed and its point is still to be tried. */
json_t *events_settled(const char *id, run_status state, bool refused);
