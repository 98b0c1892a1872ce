/* Moving and removing a checkpoint of any form on this host. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

/* Appends what follows `path` in the names of its files: "" if something has that very name, else
 * the endings of the set with that prefix, else nothing. */
void checkpoint_endings(const char *path, strvec *endings);
bool checkpoint_exists(const char *path);
bool checkpoint_is_set(const char *path);

/* Creates the parents of `to`, and replaces no checkpoint. Whenever it is cut short, one of the two
 * places holds the whole, provided that a set's file system has hard links. */
bool checkpoint_move(const char *from, const char *to, errinfo *err);
/* Fine if it is gone. */
bool checkpoint_remove(const char *path, errinfo *err);

/* Beside its sets TensorFlow keeps a list, called "checkpoint", from which trainers learn the
 * latest. Both functions do nothing unless `path` is a set with such a list beside it. */

/* Has the list name this one. *changed says whether it named another. */
bool checkpoint_list_point_at(const char *path, bool *changed, errinfo *err);
/* Moves the list that is beside `from` to the set at `path`. */
bool checkpoint_list_fetch(const char *path, const char *from, errinfo *err);
