/* A runner to put questions to (questions.h): that of another host, through one `runner __serve` on
 * one SSH stream, or this very process. Code that takes two peers thus works between any two
 * machines, which need not reach each other. `err` is never NULL. */
#pragma once

#include "config/settings.h"
#include "remote/message.h"
#include "ssh/shell.h"

typedef struct {
    connection *link;   /* NULL for this machine */
    settings *settings; /* with that host's on.ALIAS.KEY values */
    /* Called whenever a runner there has begun to answer; may be NULL. */
    void (*on_greeting)(void);
    void (*notice)(const char *text);
    /* Its one question holds no secret, so it can go in the command line and save a round trip. */
    bool asks_once;

    shell_session session;
    buffer output, errors; /* received, and not yet used */
    size_t owed;           /* answers */
    json_t *greeting;      /* {runner: its version, process: its proc_ref}, once it has come */
    bool has_logged_in, has_answered; /* ever */
    int failed_logins, retries;       /* in a row, and in all */
} peer;

#define AUTO_PEER AUTO(peer_free) peer

/* Reads the SSH settings; the first question logs in. A NULL alias stands for this machine. */
peer *peer_new(const settings *s, connection_options options, errinfo *err);
void peer_free(peer **p);
/* NULL for this machine. */
const char *peer_alias(const peer *p);

/* Logs in, and waits until a runner answers. Fails as peer_ask does. */
bool peer_greet(peer *p, errinfo *err);
/* `fields`, `bytes` and `answer` may be NULL. The host's errors start with its alias. A missing or
 * older runner is ENOEXEC, with the cure. After a lost link (connection_was_lost) the next question
 * logs in again. */
bool peer_ask(peer *p, const char *name, const json_t *fields, const buffer *bytes, message *answer,
              errinfo *err);
/* The same without waiting, for bulk. A failure is reported by a later call. */
bool peer_tell(peer *p, const char *name, const json_t *fields, const buffer *bytes, errinfo *err);
/* Ends the stream and the login. */
void peer_hang_up(peer *p);
/* For `do ok = step(p, err); while (!ok && peer_retries(p, err));`. If the error is a lost link to
 * a host that has let it in before, it says so, waits a little and returns true, for about a minute
 * of failed logins in a row. */
bool peer_retries(peer *p, const errinfo *err);
