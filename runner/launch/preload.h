/* Has the loader put one of runner's libraries into a trainer. */
#pragma once

#include "base/strvec.h"

/* The word for LD_PRELOAD that names a bundled library, for the caller to free; it may extend
 * LD_LIBRARY_PATH in `env`. NULL if the library is missing or the loader cannot take its path. */
char *preload_entry(const char *library, strvec *env, errinfo *err);
/* Adds to a list such as LD_PRELOAD in `env`, or to the inherited one. The user's entries stay
 * first: a sanitizer's runtime, for one, insists on that. */
void preload_extend(strvec *env, const char *name, const char *entry);
