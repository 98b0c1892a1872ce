/* The live view's loop: what it reads for each frame, and what the keys do. */
#pragma once

#include "remote/pool.h"

typedef struct {
    const char *pinned; /* the run that is chosen at first; may be NULL */
    double interval;    /* seconds between frames */
    bool ascii;
    /* For several hosts, else NULL: they, how to reach them, and the remote.* words among that. */
    host_pool *pool;
    const settings *settings;
    const strvec *remote_words;
} watch_options;

/* Holds the screen until the user leaves. Fails only if the terminal will not do. */
bool watcher_run(const watch_options *options, errinfo *err);
