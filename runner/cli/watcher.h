/* The live view's loop: what it reads for each frame, and what the keys do. */
#pragma once

#include "base/error.h"

/* Holds the screen until the user leaves, with a frame every `interval` seconds. `id`, unless NULL,
 * is the run chosen at first. Fails only if the terminal will not do. */
bool watcher_run(const char *id, double interval, bool ascii, errinfo *err);
