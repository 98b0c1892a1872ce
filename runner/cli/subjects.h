/* The runs that a command is about, and where its account of them goes. */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"

/* Appends the id that each word stands for, once; with no word, the newest run's. */
bool subjects_resolve(const strvec *words, strvec *named, errinfo *err);
/* The same, but with no word exactly one run must be active. */
bool subjects_resolve_active(const cli_args *args, strvec *named, errinfo *err);
/* Appends each of those runs once, and in place of a sweep its trials so far. */
void subjects_expand(const strvec *named, strvec *ids);
/* The runs that the words stand for, expanded; with no word, those that `status` lists. */
bool subjects_or_recent(const strvec *words, strvec *ids, errinfo *err);
bool subjects_have_ended(const strvec *named);
/* Prints {"runs": [...]}. Returns `status`, unless that is EXIT_OK and the printing fails. */
int subjects_print_json(const strvec *ids, int status);
/* Replaces a file in one step, creating its folder. "-" is stdout; a device or a pipe is written
 * to as it is. */
bool subjects_write(const char *path, const buffer *content, errinfo *err);
