/* The syntax of java.util.Properties. */
#pragma once

#include "config/source.h"

/* `text` is UTF-8 with "\n" line ends. Unlike Java, this takes a no-break space before a key or
 * around its separator for a space. */
bool properties_parse(const char *name, const char *text, config_source *out, errinfo *err);
/* Appends a line that Java reads back exactly, whether as Latin-1 or as UTF-8. */
void properties_write(buffer *out, const char *key, const char *value);
/* The same, so that runner too reads a trainer's key with its quotes and last blanks. */
void properties_write_exactly(buffer *out, const char *key, const char *value);
/* The same, with spaces around the `=`. */
void properties_write_for_editing(buffer *out, const char *key, const char *value);
/* A regular expression whose backslashes may or may not have been doubled. */
NEVER_NULL char *properties_undouble(const char *pattern);
/* Whether the key, or the one that it sets in a branch, is none of runner's. */
bool properties_is_trainers(const char *key);
