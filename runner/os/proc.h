/* Which process is which, and what is known of each. A pid is reused; a proc_ref names one process
 * for good. */
#pragma once

#include "base/json.h"

#include <sys/types.h>

typedef struct {
    char host[65];
    char boot[37];
    uint64_t pid_namespace;
    pid_t pid;      /* 0: no process */
    uint64_t start; /* clock ticks after boot */
} proc_ref;

typedef enum {
    PROC_ALIVE,
    PROC_GONE,      /* it ended, or a host of its name has booted since; see owner_probe */
    PROC_ELSEWHERE, /* nothing can be proved from here: it is on another host or in another
                       container, or the system is out of what it takes to look */
} proc_life;

/* One process of this host, as /proc shows it. */
typedef struct {
    pid_t pid;
    pid_t parent;
    pid_t session;
    bool has_terminal; /* a controlling one */
    char state;        /* R, S, D, T, Z... */
    bool is_copy;      /* forked, and still running its parent's program */
    uint64_t start;
    uint64_t caught; /* bit N - 1: it has a handler for signal N, up to 31 */
    uint64_t ignored;
    int64_t threads;
    int64_t resident_bytes;
    double cpu_seconds; /* to a clock tick */
    char name[16];
} proc_info;

typedef struct {
    proc_info *items;
    size_t count;
} proc_list;

#define AUTO_PROC_LIST AUTO(proc_list_free) proc_list

/* The living processes that this one can see. */
proc_list proc_list_all(void);
void proc_list_free(proc_list *list);

const char *proc_host_name(void);
/* Reads the text of /proc/PID/stat, which it changes, into all of `info` but the pid. */
bool proc_parse_stat(char *text, proc_info *info);
/* Seconds since it started. */
double proc_age(const proc_info *info);
/* Whether it ran under this very kernel, in whatever container. Only then has it an age. */
bool proc_shares_boot(const proc_ref *ref);
double proc_ref_age(const proc_ref *ref);
/* False if there is no such process, or only its corpse. */
bool proc_inspect(pid_t pid, proc_info *info);
proc_ref proc_ref_of(const proc_info *info);
bool proc_identify(pid_t pid, proc_ref *ref);
proc_ref proc_self(void);
/* Stands for a process whose record cannot be read. It is always PROC_ELSEWHERE. */
proc_ref proc_ref_unknown(void);
proc_life proc_probe(const proc_ref *ref);
/* Signals that very process, or nothing. */
bool proc_signal(const proc_ref *ref, int signal_number);
/* A descriptor that becomes readable when it ends; -1 where the kernel has none, so poll too. */
int proc_open_handle(const proc_ref *ref);

json_t *proc_ref_to_json(const proc_ref *ref);
proc_ref proc_ref_from_json(const json_t *object);

/* Each of these is false, or adds nothing, for a process that is gone or closed to this user. */

/* Appends one of its regular files in /proc, such as "maps". Past the limit it fails, with the
 * file's beginning appended. */
bool proc_read_file(pid_t pid, const char *name, size_t limit, buffer *content);
bool proc_user(pid_t pid, uid_t *user);
/* How often it has begun to wait for something. */
opt_int proc_count_sleeps(pid_t pid);
/* Whether it was started with that NAME=VALUE in its environment. */
bool proc_has_variable(pid_t pid, const char *assignment);
/* Whether some process of this host was started with exactly this argument. */
bool proc_any_has_argument(const char *word);
/* Whether it is a shell, whatever script it runs. */
bool proc_is_shell(pid_t pid);
/* Whether a shell's command line or script holds that word. */
bool proc_script_mentions(pid_t pid, const char *word);
/* Its number within its own container; 0 if that cannot be read. */
long proc_inner_pid(pid_t pid);
void proc_arguments(pid_t pid, strvec *words);
/* A name for the pipe that its descriptor leads to, the same at both ends; NULL if it is none. */
char *proc_pipe_at(pid_t pid, int fd);
/* A descriptor by which it has that file open, or -1. */
int proc_find_open(pid_t pid, const char *path);
/* In these two, paths are canonical. */
bool proc_has_open(pid_t pid, const char *path);
/* Appends the names, below `dir`, of the files that it has open for writing. */
void proc_list_written(pid_t pid, const char *dir, strvec *names);

/* The rest are about this process. */

/* What `top` calls it. */
void proc_set_name(const char *name);
/* How many CPUs it may use; at least 1. */
size_t proc_cpu_count(void);
/* Sets bit N % 64 of word N / 64 if it may use CPU N, and clears the others. */
void proc_allowed_cpus(uint64_t *words, size_t word_count);
/* Binds it to the CPUs of such words, as far as it may use them. */
void proc_bind_cpus(const uint64_t *words, size_t word_count);
