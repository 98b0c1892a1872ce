/* Asking several hosts side by side. Each is asked by a process of its own that has no terminal, so
 * no login can put a question, and one that hangs holds up no other. */
#pragma once

#include "remote/peer.h"

enum { POOL_MAX_HOSTS = 256 };

typedef struct {
    char *alias;    /* NULL for this machine */
    json_t *answer; /* else `trouble` says why not, unless it was not waited for */
    errinfo trouble;
    bool is_done;
    bool is_unreachable; /* no runner there began to answer, or it fell silent */
} pool_host;

/* {0} has none. */
typedef struct {
    pool_host *hosts;
    size_t count;
} host_pool;

#define AUTO_POOL AUTO(pool_free) host_pool

void pool_free(host_pool *pool);
/* Whether the value of --host stands for several: "any", "all" or "a,b". */
bool pool_is_named(const char *hosts);
/* Adds those hosts, without this machine. */
bool pool_add_named(host_pool *pool, const char *hosts, const settings *s, errinfo *err);
/* Does nothing if it is there. */
void pool_add(host_pool *pool, const char *alias);

typedef struct {
    /* Runs in the host's process. Returns an object, or NULL with the error. */
    json_t *(*ask)(peer *p, const void *context, errinfo *err);
    const void *context;
    double patience; /* seconds for the answer, after remote.timeout for the login */
    /* Whether the hosts that are not done no longer matter; may be NULL. */
    bool (*is_enough)(const host_pool *pool);
} pool_question;

void pool_ask(host_pool *pool, const settings *s, const pool_question *q);

/* For a forked child that asks by itself. It leaves the terminal, and SIGALRM ends it unless the
 * runner there greets within remote.timeout and it ends within `patience` after that. */
peer *pool_connect(const settings *s, const char *alias, double patience, errinfo *err);
