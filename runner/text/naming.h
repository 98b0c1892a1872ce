/* How runs and commands are written for a user who types on another machine, where a bare id would
 * name no run, or the wrong one. */
#pragma once

#include "base/buffer.h"

/* For the rest of this process, what it shows is read on a machine that calls this one ALIAS. With
 * `qualifies` all its ids get that alias, else only those in the commands that it suggests. */
void naming_adopt(const char *alias, bool qualifies);
/* What goes before an id: "ALIAS:" or "". */
const char *naming_prefix(void);
/* runner's own text, with each `runner ...` in it made to reach this host. */
NEVER_NULL char *naming_advice(const char *text);
/* The same, and an id that the text starts with gets the prefix. */
NEVER_NULL char *naming_message(const char *text);

/* As naming_advice, for text that came from that host. NULL is this machine. */
NEVER_NULL char *naming_advice_of(const char *alias, const char *text);
