/* The runner on another host, as the remote.* settings describe it. */
#pragma once

#include "config/settings.h"
#include "ssh/connection.h"

/* Where `doctor --install` puts it, below the home folder. */
#define HOST_PREFIX ".local"

/* Applies remote.sshConfig to the options. */
connection *host_connect(const settings *s, connection_options options, errinfo *err);

/* Whether the user's SSH set-up knows a host of that name. Nothing is contacted. */
bool host_is_familiar(const settings *s, const char *alias);

/* Appends shell text that enters remote.dir and sets $runner to the program's path. If either is
 * missing, the script ends with a status that host_explain knows. */
void host_add_prologue(buffer *script, const settings *s);
/* The same, but a remote.dir that cannot be entered only leaves its path in $missing. */
void host_add_lenient_prologue(buffer *script, const settings *s);
/* False, with the cure, if a script that ended so never got to run runner. The error is ENOEXEC
 * for a missing runner. */
bool host_explain(const settings *s, const char *alias, int status, bool had_output, errinfo *err);
/* Both return false. The error is ENOEXEC too. */
bool host_blame_age(const char *alias, errinfo *err);
bool host_hint_install(const char *alias, errinfo *err);

/* Runs a script that must succeed, and returns what it printed. `purpose` goes into the error, as
 * in "titan cannot take the config". */
char *host_ask(connection *host, const char *script, const buffer *input, const char *purpose,
               errinfo *err);
