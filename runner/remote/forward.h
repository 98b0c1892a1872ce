/* Runs one of runner's commands on another host as if it ran here. */
#pragma once

#include "pull/fetch.h"
#include "remote/peer.h"

/* Holds {alias, qualifies, collects, token, place} for the command; see cli/caller.h. */
#define FORWARD_CALLER_VARIABLE "RUNNER_CALLER"
#define FORWARD_FOLLOW_COMMAND "__follow"
/* Its exit status where the command that it takes over from has provably made no run. */
enum { FORWARD_NEVER_STARTED = 96 };
/* That of a command which follows runs and has written its output once, for it to be collected. */
enum { FORWARD_UNFINISHED = 95 };

typedef struct {
    strvec words;     /* the command's name and arguments */
    strvec env;       /* NAME=VALUE */
    const char *dir;  /* on the host, to run in instead of remote.dir; or NULL */
    bool reads_input; /* else it gets none, so that a shell loop around it keeps its own */
    bool needs_terminal;
    bool reconnects; /* it can be run again from a place that it has marked; see marks.h */
    bool qualifies;  /* it is to print ids as ALIAS:ID */
    /* If not NULL, the peer's runner is asked for this start, and `words` only take over from it.
     */
    json_t *start;
    /* Ends the process, from another thread, when a signal cannot be passed on in good time. */
    void (*abandon)(const char *alias);
} forward_command;

void forward_command_free(forward_command *command);

/* Joins it to this process's standard streams, and passes INT and TERM on to it. Returns its exit
 * status, or -1. If the link is lost, a command that reconnects is taken up again for as long as
 * the network is to blame, and any other is left to itself. */
int forward_run(peer *host, const forward_command *command, errinfo *err);

/* For a command that writes `output`: makes a folder on the host for it to run in, and returns
 * that. The command is to write path_name(output) there. */
char *forward_prepare_output(connection *host, const char *output, errinfo *err);
typedef bool forward_placed(const char *path, errinfo *err);
/* Copies what was written to its place here, and calls `placed` for each file. Others stay. */
bool forward_collect_output(connection *host, const char *dir, const char *output,
                            const fetch_observer *observer, forward_placed *placed, errinfo *err);
void forward_remove_output(connection *host, const char *dir);
