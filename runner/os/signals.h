/* Signal names, and signals as events for a poll loop. */
#pragma once

#include <stdbool.h>

/* "TERM", "sigterm" or "15"; 0 if it is none. */
int signals_parse(const char *text);
/* "TERM"; "?" for a number without a name. */
const char *signals_name(int number);
bool signals_is_ignored(int number);
/* Whether a blocked one has come. It stays for signals_next. */
bool signals_is_pending(int number);

/* Blocks the listed signals (ended by 0) and returns a descriptor that is readable while one is
 * pending. */
int signals_catch(const int *numbers);
/* The next pending signal, or 0. If INT is set to be ignored, a typed Ctrl-C is skipped, but not an
 * INT that a process sent. */
int signals_next(int fd);
/* For a child before exec: nothing blocked, nothing ignored. One that shares the terminal keeps the
 * protection from it that nohup or a script's & gave its parent. */
void signals_reset(bool shares_terminal);
