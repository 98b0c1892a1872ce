/* Batch schedulers, behind one set of calls: Slurm, OpenPBS (and PBS Pro) and Torque. Everything
 * goes through their own commands, each with a time limit. Commands that only a login shell
 * has on its PATH are added to this process's. */
#pragma once

#include "base/buffer.h"
#include "base/number.h"
#include "base/strvec.h"

typedef struct sched_ops sched_ops;

/* Seconds that a command may take. */
enum { SCHED_QUERY_TIMEOUT = 10, SCHED_SUBMIT_TIMEOUT = 60 };
enum { SCHED_ID_SIZE = 128, SCHED_TAG_SIZE = 64, SCHED_MAX_NODES = 65536 };

/* "slurm", "openpbs" or "torque"; NULL for any other word. */
const sched_ops *sched_named(const char *name);
/* The same, and for "pbs" the dialect that is installed here. */
const sched_ops *sched_detect(const char *name, errinfo *err);
const char *sched_name(const sched_ops *ops);
/* Fails unless the submitting command can be found. */
bool sched_check_installed(const sched_ops *ops, errinfo *err);

/* What a job asks for. NULL and unknown leave the choice to the site. Counts are per node. */
typedef struct {
    const char *tag;    /* the job's name, from sched_make_tag */
    const char *output; /* file for the job's and the scheduler's messages */
    const char *queue, *account, *host, *gpu_type;
    const char *gpu_request; /* NULL or "auto", "none", or the site's own wording */
    int64_t nodes, gpus;
    int64_t tasks; /* MPI processes; 0 for a job that is not MPI */
    opt_int cpus, memory_bytes;
    opt_real walltime;
    bool rerunnable;       /* the scheduler may start it again after preemption or a lost node */
    const strvec *options; /* further arguments; may be NULL */
    const char *remark;    /* a comment for the script's readers */
    const strvec *command;
} sched_request;

/* A job name that starts like `run_id`, that every scheduler takes and that `salt` sets apart. */
void sched_make_tag(char tag[SCHED_TAG_SIZE], const char *run_id, uint64_t salt);

typedef struct {
    buffer text;
    strvec directives; /* its header, as arguments */
} sched_script;

void sched_script_free(sched_script *script);
#define AUTO_SCRIPT AUTO(sched_script_free) sched_script

/* A value that a directive cannot hold is an ERROR_USAGE, as is an option that would make anything
 * but one ordinary job. */
bool sched_write_script(const sched_ops *ops, const sched_request *request, sched_script *script,
                        errinfo *err);

/* Names a job. */
typedef struct {
    char id[SCHED_ID_SIZE]; /* empty if only the tag is known */
    char cluster[64];       /* one of several Slurm clusters; empty for the default */
    char tag[SCHED_TAG_SIZE];
} sched_ref;

typedef enum {
    SCHED_ACCEPTED,
    SCHED_REJECTED,  /* no job was made; the error has the scheduler's words and the key at fault */
    SCHED_UNCERTAIN, /* no clear answer: the job may exist, so look for its tag */
} sched_outcome;

typedef struct {
    const char *path; /* of the script */
    const strvec *directives;
    const char *dir;       /* to submit from */
    const strvec *avoided; /* hosts to keep off, where sched_can_avoid_hosts; may be NULL */
    const char *after;     /* a job that must have ended first, in whatever way; may be NULL */
} sched_submission;

/* When such a job would start if it were submitted now, as Unix time; unknown where the scheduler
 * does not say. Submits nothing. Fails if the job would be refused. */
bool sched_foresee_start(const sched_ops *ops, const sched_script *script, opt_real *start,
                         errinfo *err);
bool sched_can_avoid_hosts(const sched_ops *ops);
/* Fills in ref's id and cluster. */
sched_outcome sched_submit(const sched_ops *ops, const sched_submission *job, sched_ref *ref,
                           errinfo *err);

typedef enum {
    SCHED_BLAMES_JOB,       /* asking again is of no use */
    SCHED_BLAMES_JOB_COUNT, /* the user has too many others */
    SCHED_BLAMES_OUTAGE,    /* the scheduler is out of reach, or takes no jobs for now */
} sched_blame;

/* What a rejection's words blame. */
sched_blame sched_blame_in(const char *words);
/* A job that has already ended is no error. */
bool sched_cancel(const sched_ops *ops, const sched_ref *ref, errinfo *err);

typedef enum {
    SCHED_UNANSWERED, /* nothing is known */
    SCHED_WAITING,
    SCHED_RUNNING,
    SCHED_SUSPENDED,
    SCHED_ENDING, /* its processes are being removed; it may yet be queued again */
    SCHED_ENDED,  /* also when the scheduler says that it has no such job */
} sched_phase;

typedef enum {
    SCHED_CAUSE_UNKNOWN,
    SCHED_EXITED,
    SCHED_CANCELLED,
    SCHED_TIMED_OUT,
    SCHED_PREEMPTED,
    SCHED_NODE_FAILED,
    SCHED_OUT_OF_MEMORY,
    SCHED_REQUEUED, /* the scheduler will run the same job again */
    SCHED_ABORTED,  /* by the scheduler, for another reason */
} sched_cause;

typedef struct {
    sched_ref ref;
    sched_phase phase;
    sched_cause cause;
    opt_real time_limit, time_used;
    char reason[200]; /* why it waits, or why there is no answer */
} sched_job;

/* Fills in each job from its ref, and the id of one that is found by its tag. The jobs belong to
 * one cluster. Runs at most two commands, however many there are. */
void sched_query(const sched_ops *ops, sched_job *jobs, size_t count);
/* What the scheduler wrote into a job's output when it ended the job. */
sched_cause sched_cause_in_output(const char *text);
/* "was preempted", to follow "job 12". */
const char *sched_cause_text(sched_cause cause);
/* A word for stored records, and back. */
const char *sched_cause_name(sched_cause cause);
sched_cause sched_cause_named(const char *name);
/* Joules that the scheduler has accounted to these jobs together; unknown unless it has a figure
 * for each. They are those of whole nodes, so true only of jobs that did not share any. */
opt_real sched_energy(const sched_ops *ops, const strvec *job_ids);

/* The job that this process runs in. */
typedef struct {
    const sched_ops *ops; /* NULL outside any job */
    sched_ref ref;
    strvec hosts;      /* each once, this node first */
    opt_real deadline; /* Unix time, where the environment tells it */
} sched_allocation;

void sched_allocation_free(sched_allocation *allocation);
#define AUTO_ALLOCATION AUTO(sched_allocation_free) sched_allocation

/* Reads the environment and the files that it names; runs nothing. */
bool sched_allocation_here(sched_allocation *allocation, errinfo *err);
/* Why the scheduler is ending the job that this process runs in; unknown if it does not say. */
sched_cause sched_why_ending(const sched_allocation *allocation);

typedef enum {
    SCHED_PREEMPTION_UNANSWERED,
    SCHED_PREEMPTION_UNANNOUNCED, /* this job gets no warning, so there is no need to ask again */
    SCHED_PREEMPTION_POSSIBLE,
    SCHED_PREEMPTION_BEGUN, /* its grace time is running */
} sched_preemption;

/* Slurm tells only a job's steps that its grace time has begun, so the script has to ask. */
sched_preemption sched_ask_preemption(const sched_allocation *allocation);
/* For a job's first process: puts back the submitter's search paths, which PBS's login shell has
 * replaced. Folders that only the node's PATH has stay, at the end. */
void sched_restore_environment(void);
/* Appends the words that run a command on another of the job's nodes, with that many of its GPUs at
 * least, and the variables to set for them. */
void sched_remote_command(const sched_allocation *allocation, const char *host, size_t gpus,
                          strvec *argv, strvec *env);
/* Whether such a command gets this process's environment. */
bool sched_remote_inherits(const sched_allocation *allocation);
/* Whether a variable (NAME=VALUE) describes a job or its node, so that it must not travel
 * to another. */
bool sched_is_job_variable(const char *variable);
