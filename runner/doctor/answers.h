/* Readers of what the programs that doctor asks print. Each takes any text. */
#pragma once

#include "base/units.h"

typedef enum { LOGOUT_UNKNOWN, LOGOUT_SPARES, LOGOUT_KILLS } logout_habit;

/* logind itself is asked because its files do not tell the default, which distributions choose. */
#define ANSWERS_LOGIND_QUESTION                                                                    \
    "busctl get-property org.freedesktop.login1 /org/freedesktop/login1 "                          \
    "org.freedesktop.login1.Manager KillUserProcesses KillOnlyUsers KillExcludeUsers"

logout_habit answers_logout_habit(const char *answer, const char *user, bool is_root);
/* "12.4" from `nvcc --version`; empty if it names none. */
short_text answers_toolkit_release(const char *answer);
