/* Slow work in a forked child, so that a poll loop keeps answering. The child sees the parent's
 * memory as it was at the start, holds none of its descriptors, dies with it, and hands back one
 * JSON value. */
#pragma once

#include "base/json.h"

#include <sys/types.h>

/* {0} is idle. */
typedef struct {
    pid_t pid;
    int fd; /* while busy: readable when worker_collect has something to do */
    buffer received;
} worker;

/* Runs in the child. Returns an object or an array, or NULL. */
typedef json_t *(*worker_task)(void *context);

bool worker_start(worker *w, worker_task work, void *context, errinfo *err);
bool worker_is_busy(const worker *w);
/* Never blocks. True once, when the worker has ended; *result is then the caller's, or NULL if the
 * child died. */
bool worker_collect(worker *w, json_t **result);
/* Blocks for up to `timeout` seconds, then cancels it and returns NULL. */
json_t *worker_await(worker *w, double timeout);
/* Kills a busy worker without waiting for one that is stuck in a driver. */
void worker_cancel(worker *w);
