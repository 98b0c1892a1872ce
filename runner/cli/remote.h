/* What the commands that reach another host share. */
#pragma once

#include "cli/command.h"
#include "config/settings.h"
#include "pull/fetch.h"
#include "remote/pool.h"

/* Between two rounds of a command that follows runs by asking their hosts again. */
enum { REMOTE_FOLLOW_SECONDS = 5 };

/* The user's and the folder's settings, with the command's remote.KEY=VALUE words on top. */
settings *remote_settings(const cli_args *args, errinfo *err);
/* A login's questions are put on the terminal, if there is one. */
connection_options remote_options(const char *alias, bool interactive);
/* The runner there, or for NULL this one. */
peer *remote_peer(const settings *s, const char *alias, errinfo *err);
/* The ALIAS of ALIAS:ID, for the caller to free, else NULL. Either way *id is the rest. */
char *remote_split_run(const char *word, const char **id);

typedef struct {
    double began, drawn;
    int64_t first, last; /* bytes */
} remote_meter;

/* Draws a bar on a terminal. The observer's context is the meter. */
fetch_observer remote_observer(remote_meter *meter);

/* Whether the command has a --host, or a run that is written ALIAS:ID. */
bool remote_is_named(const cli_args *args);
/* Runs such a command wherever that is, and returns the exit status. */
int remote_route(const cli_args *args);
/* The place of the command's first word that can be a RUN. */
size_t remote_first_run(const cli_args *args);
/* As remote_split_run, but NULL for a word of the command that is no RUN. */
char *remote_host_of_word(const cli_args *args, size_t index, const char **id);
/* Adds the host of each RUN: its ALIAS, else the value of --host, else NULL. It stops past
 * POOL_MAX_HOSTS. */
void remote_list_hosts(const cli_args *args, host_pool *pool);
/* The part of a command that is for one host, with plain ids. NULL is this machine. */
void remote_narrow(const cli_args *args, const char *alias, cli_args *narrowed);
/* Starts such a part as a process that prints to `fd`. `output`, unless NULL, stands for
 * --output's. */
pid_t remote_start_part(const cli_args *part, const char *output, int fd, errinfo *err);

/* The ways that remote_route takes. With `qualifies`, a new run's id is printed as ALIAS:ID. */

int remote_forward(const cli_args *args, bool qualifies);
int remote_start(const cli_args *args);
int remote_rerun(const cli_args *args);
int remote_resume(const cli_args *args, bool qualifies);
int remote_diff(const cli_args *args);
int remote_diff_with_project(const cli_args *args, bool qualifies);
/* Has the host's runner take up a start (cli/serve.h), and stays with it. Returns -1 on failure. */
int remote_hand_over(peer *host, const cli_args *args, json_t *start, bool qualifies, errinfo *err);
/* Appends the options that the host is to see. `output`, unless NULL, stands for --output's. */
void remote_add_options(strvec *words, const cli_args *args, const char *output);
