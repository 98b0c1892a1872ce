/* A cluster run's batch jobs, as its events tell them. Only the run's owner adds to them, so two
 * processes never submit at once, and the intent is on disk before the scheduler hears of it. */
#pragma once

#include "run/summary.h"
#include "sched/sched.h"

typedef struct {
    const sched_ops *ops;
    sched_ref ref;
    double intended;
    int64_t submitter; /* the number of the owner that meant to submit it */
    int64_t owner;     /* the number of the last owner that ran in it; 0 if it never started */
    bool advanced;     /* since it started, a checkpoint went further than any before */
    sched_cause cause;
    bool closed;
    bool left_over; /* the run ended while it was still to start */
} run_job;

typedef struct {
    run_job *items; /* in the order in which they run */
    size_t count;
    int64_t fruitless; /* starts in a row, up to the latest, without a further checkpoint */
    errinfo refusal;   /* of the latest submission; the text is empty if there was none */
    proc_ref relay;
    owner_cursor cursor;
} job_history;

#define AUTO_JOBS AUTO(jobs_free) job_history

/* A journal_visitor over a job_history. */
void jobs_apply(void *context, const json_t *event);
/* Reads what is new into a history that starts as {0}. Earlier pointers into it become invalid. */
void jobs_refresh(job_history *jobs, const char *run_dir);
void jobs_free(job_history *jobs);
/* The first that is not closed, or NULL. */
run_job *jobs_current(const job_history *jobs);
/* The last one that started, or NULL. */
run_job *jobs_last_started(const job_history *jobs);
run_job *jobs_tagged(const job_history *jobs, const char *tag);
size_t jobs_open_count(const job_history *jobs);

/* Whether the latest submission was refused for a reason that time may cure. */
bool jobs_refusal_may_pass(const job_history *jobs);

/* The job's script ("sh"), its output ("out") or the relay's sign that it has seen it refused
 * ("seen"), in the run's folder. */
NEVER_NULL char *jobs_path(const char *run_dir, const char *tag, const char *suffix);
/* Sets the id of the current job, or else of the last that ran. */
void jobs_summarise(const job_history *jobs, run_summary *summary);

/* Whether a job without an id may yet reach the scheduler, so that its absence there means
 * nothing. Ask this before the scheduler. */
bool jobs_is_in_flight(const char *run_dir, const run_job *entry);
/* A scheduler that has never heard of a job which still reports is another cluster's, sharing this
 * home folder. Its answer is turned into none. */
void jobs_weigh_answer(const char *run_dir, const run_job *entry, sched_job *seen);
/* Seconds since the run's supervisor last wrote its summary; infinite if it has let go. */
double jobs_silence(const char *run_dir);
/* Asks the scheduler about one job. One that is in flight is unanswered until it shows. */
sched_job jobs_inquire(const char *run_dir, const run_job *entry);

/* What a job's end means for a run whose own ending is not recorded. */
typedef struct {
    run_status status; /* RUN_QUEUED if the run goes on in another job */
    const char *failure;
    char text[700];
} job_verdict;

/* `reported` is what the scheduler says of it now; the job's output is consulted too. */
job_verdict jobs_judge(const char *run_dir, const job_history *jobs, const run_job *ended,
                       sched_cause reported, const settings *s);
