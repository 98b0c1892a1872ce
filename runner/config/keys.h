/* The one table of runner's own keys. It drives parsing, checking, `help keys` and the manual. */
#pragma once

#include "base/strvec.h"

#include <stdint.h>

typedef enum {
    KEY_TEXT,
    KEY_LIST,    /* of texts, joined by commas */
    KEY_NAME,    /* becomes part of a folder's name */
    KEY_PATH,    /* handed on as an absolute path */
    KEY_COMMAND, /* split into words, then filled */
    KEY_SHELL,   /* handed to a shell as it is, never filled */
    KEY_VERBATIM,
    KEY_PATTERN,
    KEY_FLAG, /* from here on, values are parsed and not only cleaned */
    KEY_CHOICE,
    KEY_INTEGER,
    KEY_REAL,
    KEY_SIZE,
    KEY_TIME,
    KEY_SIGNAL,
    KEY_COUNTS,
    KEY_DEVICES,
} key_type;

enum {
    KEY_FIXED = 1,       /* needed before the run is placed, so no `when.*` may set it */
    KEY_FOR_TRAINER = 2, /* changing it is pointless unless the trainer hears of it */
    KEY_LATER = 4,       /* added after the first release: a near miss of it only warns */
    KEY_POSITIVE = 8,    /* a time or size that cannot be 0 */
    KEY_LABEL = 16,      /* "#12" is part of it, and only "# " starts a note */
};

typedef struct {
    const char *name;
    key_type type;
    unsigned flags;
    const char *help;
    const char *fallback;  /* the default value, or NULL */
    const char *otherwise; /* without a fallback: what holds while it is unset */
    const char *words;     /* "a|b": the choices, or what may stand in place of the type */
    int64_t least;         /* the smallest integer; for a size, the smallest that needs no unit */
} key_spec;

extern const key_spec keys_table[];
extern const size_t keys_count;

/* The conditions of `when.*`, in the order that they are applied. */
typedef enum { WHEN_SLI, WHEN_SINGLE, WHEN_RESUME, WHEN_COUNT } key_condition;
extern const char *const keys_when_prefixes[WHEN_COUNT];

#define KEYS_VARY_PREFIX "sweep.vary."
#define KEYS_PASS_PREFIX "pass."
#define KEYS_ENV_PREFIX "env."
#define KEYS_HOST_PREFIX "on."

/* NULL for a key of the trainer's and for `when.*`. */
const key_spec *keys_find(const char *key);
/* The KEY of `when.CONDITION.KEY`, else NULL. */
const char *keys_branch_target(const char *key);
/* The KEY of `on.ALIAS.KEY`, else NULL. An alias may hold dots, so it is taken to end where one of
 * runner's keys begins, and otherwise at the first. */
const char *keys_host_target(const char *key);
/* The key without `on.ALIAS.` and `when.CONDITION.`: the one whose rules its value follows. */
const char *keys_unconditional(const char *key);
/* The KEY of `when.CONDITION.KEY` or `sweep.vary.KEY`, else the key itself. */
const char *keys_target(const char *key);
/* Whether it is one of the `run.*` names that runner fills in for each attempt. */
bool keys_is_supplied(const char *key);
/* Refuses near misses of runner's keys, and keys that cannot be set in that way. Warnings start
 * with `origin`. */
bool keys_check(const char *key, const char *origin, strvec *warnings, errinfo *err);
/* The row of `table` that key is a near miss of: another letter case, or one edit or swap. */
const key_spec *keys_near_miss(const key_spec *table, size_t count, const char *key);
