/* What the commands that reach another host share. */
#pragma once

#include "cli/command.h"
#include "config/settings.h"
#include "pull/fetch.h"
#include "remote/peer.h"

/* The user's and the folder's settings, then those of `config` unless that is NULL, with the
 * command's remote.KEY=VALUE words on top. */
settings *remote_settings(const cli_args *args, const char *config, errinfo *err);
/* Its questions are put on the terminal, if there is one. */
connection *remote_connect(const settings *s, const char *alias, bool interactive, errinfo *err);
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

/* Runs the command on its --host, and returns the exit status. */
int remote_forward(const cli_args *args);
/* On that host: takes over the description of the user's terminal. */
void remote_adopt_styles(void);
