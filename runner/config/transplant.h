/* A run's settings on their way from one host to another. */
#pragma once

#include "config/settings.h"

/* As settings_to_json, and marks what came from this host's defaults file. "below_home" is the
 * folder that they were loaded in, if it lies in the home folder. */
json_t *settings_for_move(const settings *s);
/* Another host's settings_for_move as they are to be here, in the current folder. This host's
 * defaults and ./runner.properties lie beneath the run's own files, and take the place of the other
 * host's defaults; of those, only what the training depends on stays. So do variables that are not
 * set here. The on.ALIAS.KEY of `client`, in the same form, count where the run has none. A NULL
 * `alias` is this host's name. */
settings *settings_transplant(const json_t *moved, const json_t *client, const char *alias,
                              const strvec *assignments, errinfo *err);
/* The value as written of on.ALIAS.KEY, or for a NULL alias of KEY, in such settings; else NULL. */
char *settings_moved_value(const json_t *moved, const char *alias, const char *key);
/* Appends the keys by which the trainer is told something else than it was on the other host. */
void settings_list_trainer_changes(const settings *s, const json_t *moved, strvec *keys);
