/* What OpenSSH would do for an alias. The settings come from `ssh -G`, because libssh's own reader
 * misses much of the config language and is laxer than OpenSSH where it matters. */
#pragma once

#include "base/number.h"
#include "base/strvec.h"

typedef struct {
    char *alias;
    char *host;        /* the alias without its user and port */
    char *config_file; /* NULL: OpenSSH's own choice */
    strvec values;     /* keyword=value in lower case; a keyword can repeat */
} hostconf;

/* `alias` is what ssh takes as a destination, so "user@host" and "ssh://host:22" will do. */
bool hostconf_resolve(hostconf *conf, const char *alias, const char *config_file, errinfo *err);
/* Adds the lines that `ssh -G` printed. */
void hostconf_parse(hostconf *conf, const char *text);
void hostconf_free(hostconf *conf);

/* "" if it is unset or "none". */
const char *hostconf_text(const hostconf *conf, const char *keyword);
bool hostconf_is(const hostconf *conf, const char *keyword, const char *value);
/* False for "no", "false" and unset. */
bool hostconf_is_on(const hostconf *conf, const char *keyword);
int64_t hostconf_number(const hostconf *conf, const char *keyword, int64_t if_unset);

/* Fills in %h and its kin. NULL for a token that only OpenSSH knows. */
char *hostconf_expand(const hostconf *conf, const char *text);
/* Appends the IdentityFile paths. False if one of them cannot be expanded. */
bool hostconf_identity_files(const hostconf *conf, strvec *paths);
/* Appends the paths of a keyword that lists several on one line. */
void hostconf_files(const hostconf *conf, const char *keyword, strvec *paths);
/* The agent's socket, or NULL. Borrowed. */
const char *hostconf_agent(const hostconf *conf);
/* The allowed ciphers, with those first that processors have instructions for. */
NEVER_NULL char *hostconf_ciphers(const hostconf *conf);
/* Seconds to wait for a host to answer at all, and for one that has fallen silent. */
int64_t hostconf_connect_timeout(const hostconf *conf);
int64_t hostconf_silence_timeout(const hostconf *conf);

/* Starts an argv for the system's ssh that reads the same config and never accepts a changed host
 * key. Options may follow, and then "--" and the alias. */
void hostconf_ssh_argv(const hostconf *conf, strvec *argv);
