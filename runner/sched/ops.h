/* What a scheduler's back end provides, and what the back ends share. For sched/ only. */
#pragma once

#include "base/json.h"
#include "os/spawn.h"
#include "sched/sched.h"

/* Collects a script's directives; the first value that none can hold is remembered. */
typedef struct {
    buffer *text;
    strvec *arguments; /* the same again */
    const char *prefix;
    const char *bad_key;
} sched_header;

/* The jobs being asked about, found by number or tag in constant time. */
typedef struct {
    sched_job *jobs;
    size_t count;
    json_t *index;
} sched_roster;

struct sched_ops {
    const char *name;
    const char *directive;      /* what a header line starts with */
    const char *submit_command; /* and its options that are not in the script: */
    const char *submit_flag;    /* makes it print the id alone; may be NULL */
    const char *trial_flag;     /* makes it only say when the job would start; may be NULL */
    const char *after_flag;     /* takes the dependency: this prefix and a job's id */
    const char *after_prefix;
    const char *avoid_flag,
        *avoid_letter; /* take a list of hosts; NULL if there is no such option */
    const char *cancel_command;
    /* Options with which submitting would not make one job and name it; ends in NULL. */
    const char *const *unfit_options;
    bool remote_inherits;
    /* Adds what no script can say to the submitting command's arguments and environment. */
    void (*prepare_submission)(const strvec *directives, strvec *argv, strvec *env);
    /* Writes the directives for all of a request but its `options`. */
    void (*write_header)(const sched_request *request, sched_header *header);
    /* As sched_query. Every job starts out unanswered. */
    void (*query)(sched_roster *roster);
    /* Fills in the hosts and the deadline, given the job's id. */
    bool (*read_allocation)(sched_allocation *allocation, errinfo *err);
    /* As their namesakes in sched.h. `ask_preemption` and `energy` may be NULL. */
    sched_cause (*why_ending)(const sched_ref *ref);
    sched_preemption (*ask_preemption)(const sched_ref *ref);
    void (*remote_command)(const char *host, size_t gpus, strvec *argv, strvec *env);
    opt_real (*energy)(const strvec *job_ids);
};

extern const sched_ops sched_slurm, sched_openpbs, sched_torque;

/* One directive: `flag` followed directly by the formatted value, which comes from `key`. */
void sched_header_add(sched_header *header, const char *key, const char *flag, const char *format,
                      ...) PRINTF_LIKE(4, 5);
/* Whether runner words the request for GPUs itself. */
bool sched_asks_for_gpus(const sched_request *request);
/* The site's wording with {count} and {type} filled in; NULL if there is none. */
char *sched_own_gpu_request(const sched_request *request);

sched_roster sched_roster_of(sched_job *jobs, size_t count);
void sched_roster_free(sched_roster *roster);
/* The job with that id, or else the one without an id that has that tag, which then gets the id.
 * `tag` may be NULL. */
sched_job *sched_roster_find(sched_roster *roster, const char *id, const char *tag);
/* Gives this reason to every job that is still unanswered and has none. */
void sched_roster_explain(sched_roster *roster, const char *reason);

/* False if they are not installed. A login shell is asked once, and only if PATH lacks them. */
bool sched_find_commands(const sched_ops *ops);
/* Appends the variables from which sched_restore_environment works: for the search paths, or for
 * `everything`. Those that `env` unsets are left out. The values hold no character that PBS's
 * lists treat specially. */
void sched_carry_environment(bool everything, strvec *env);
/* Whether the text holds any of a list of words that ends with NULL, in either case. */
bool sched_mentions(const char *text, const char *const *words);
/* Runs one of the scheduler's commands, unaffected by the variables that change its output. */
bool sched_run(const strvec *argv, spawn_result *result, errinfo *err);
/* The line in which a failed command says why, for the caller to free. */
char *sched_complaint(const strvec *argv, const spawn_result *result);
/* [[DAYS-]HOURS:]MINUTES:SECONDS; unknown for anything else, such as UNLIMITED. */
opt_real sched_parse_time(const char *text);
bool sched_is_job_id(const char *text);
/* Whether two names, either of which may be fully qualified, are one host's. */
bool sched_same_host(const char *a, const char *b);
