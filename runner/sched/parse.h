/* Readers of what the schedulers print. Each takes any text, in time linear in its length, and
 * passes over what it does not understand. */
#pragma once

#include "sched/ops.h"

#define SLURM_QUEUE_FORMAT "%i|%T|%l|%M|%j|%r"
#define SLURM_ACCOUNT_FIELDS "JobID,State,ExitCode,JobName"

/* The reason of a job for which the list has only a federation's withdrawn copy. */
#define SLURM_ON_SIBLING "the job is on another cluster of the federation"

/* squeue's lines in SLURM_QUEUE_FORMAT. False if the text is neither such a list nor an empty one,
 * so that a job's absence from it means nothing. */
bool slurm_parse_queue(const char *text, sched_roster *roster);
/* sacct's lines of SLURM_ACCOUNT_FIELDS. Only an ending that was not known is taken from them. */
void slurm_parse_account(const char *text, sched_roster *roster);
/* `scontrol show job`, for a job that had been restarted so many times when it began. */
sched_cause slurm_parse_ending(const char *text, int64_t restarts);
/* The same command, while the job runs. */
sched_preemption slurm_parse_preemption(const char *text);
/* `sacct --parsable2` with its heading: the sum over those jobs, unknown if one has no figure. */
opt_real slurm_parse_energy(const char *text, const strvec *job_ids);
/* Appends the names in a list such as "gpu[01-03,7],big". */
bool slurm_parse_hosts(const char *list, strvec *hosts, errinfo *err);

/* `qstat -f`, of any dialect. */
void pbs_parse_jobs(const char *text, sched_roster *roster);
/* qstat's complaints about jobs that have ended. Appends the ids of those that have a history. */
void pbs_parse_absent(const char *text, sched_roster *roster, strvec *in_history);

/* The id among what sbatch or qsub printed. */
bool sched_parse_submitted(const char *text, sched_ref *ref);
/* The keys to change for a rejection in these words; NULL if they do not tell. */
const char *sched_keys_at_fault(const char *words);
