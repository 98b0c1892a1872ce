/* One login to an SSH host, which carries any number of streams. libssh makes it where it can do
 * all that the user's OpenSSH set-up asks for, and the system's ssh otherwise.
 * Throughout ssh/, callers tell failures apart by the error, so `err` is never NULL. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

typedef struct connection connection;
typedef struct stream stream;

typedef struct {
    const char *alias;
    const char *config_file; /* NULL for the usual one */
    bool interactive;        /* for connection_interact */
    /* Puts a question to the user and returns the answer, or NULL. Unset off a terminal. */
    char *(*ask)(const char *question, bool secret);
    void (*notice)(const char *text);
} connection_options;

/* Reads the settings. The login happens when the first stream is needed. */
connection *connection_new(const connection_options *options, errinfo *err);
/* For a second login to the same host, which reuses the answers given for the first. */
connection *connection_twin(const connection *c, errinfo *err);
void connection_free(connection **c);
#define AUTO_CONNECTION AUTO(connection_free) connection

const char *connection_alias(const connection *c);
/* Whether the config gives the alias a HostName, or known_hosts has a key for it. */
bool connection_is_familiar(const connection *c);

/* Logs in, unless that has been done. */
bool connection_open(connection *c, errinfo *err);
/* Ends the login, after its streams have been closed. The next stream makes a new one. */
void connection_drop(connection *c);
/* Whether an error is the network's, so that another login could succeed. */
bool connection_was_lost(const errinfo *err);
/* Seconds of silence after which a host that owes an answer counts as lost. */
double connection_patience(const connection *c);
/* Runs a command with this terminal as its own. Returns its status, or -1. */
int connection_interact(connection *c, const char *command, errinfo *err);

/* Runs a command through the account's login shell, or for NULL the SFTP subsystem. */
stream *stream_open(connection *c, const char *command, errinfo *err);
void stream_close(stream **s);
#define AUTO_STREAM AUTO(stream_close) stream

typedef enum { STREAM_DATA, STREAM_IDLE, STREAM_END, STREAM_LOST } stream_event;

/* Waits up to `timeout` seconds for output, and appends what has come. `errors` may be NULL. */
stream_event stream_receive(stream *s, buffer *output, buffer *errors, double timeout);
/* Sends as many bytes as there is room for, without waiting; -1 if none will ever be taken. */
int64_t stream_send(stream *s, const void *bytes, size_t count);
void stream_end_input(stream *s);
/* After STREAM_END: the command's exit status, or -1 if the link went before it came. */
int stream_exit_status(stream *s);
/* Lets the host send as far ahead as the transport can, and returns how many bytes that is. */
size_t stream_widen(stream *s);
const char *stream_alias(const stream *s);
/* Records that the link is gone, in the way that connection_was_lost knows. Returns false. */
bool stream_lost(const stream *s, errinfo *err);

/* Does once what each of many forked logins would otherwise do for itself. */
void connection_prepare_for_many(void);
