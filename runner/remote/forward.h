/* Runs one of runner's commands on another host as if it ran here. */
#pragma once

#include "config/settings.h"
#include "pull/fetch.h"

typedef struct {
    strvec words;     /* the command's name and arguments */
    strvec env;       /* NAME=VALUE */
    const char *dir;  /* on the host, to run in instead of remote.dir; or NULL */
    bool reads_input; /* else it gets none, so that a shell loop around it keeps its own */
    bool needs_terminal;
    /* Ends the process, from another thread, when a signal cannot be passed on in good time. */
    void (*abandon)(const char *alias);
} forward_command;

void forward_command_free(forward_command *command);

/* Joins it to this process's standard streams, and passes INT and TERM on to it. Returns its exit
 * status, or -1. If the link is lost, it is left to itself. */
int forward_run(connection *host, const settings *s, const forward_command *command, errinfo *err);

/* Puts the settings that were loaded from `config` on the host as one file. Returns its path there.
 */
char *forward_send_config(connection *host, const settings *s, const char *config, errinfo *err);

/* For a command that writes `output`: makes a folder on the host for it to run in, and returns
 * that. The command is to write path_name(output) there. */
char *forward_prepare_output(connection *host, const char *output, errinfo *err);
/* Copies what was written to its place here. Other files there stay. */
bool forward_collect_output(connection *host, const char *dir, const char *output,
                            const fetch_observer *observer, errinfo *err);
void forward_remove_output(connection *host, const char *dir);
