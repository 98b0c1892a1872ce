/* What tells runs apart: their settings, the options of their commands, and their scores. */
#pragma once

#include "status/status.h"

typedef struct {
    /* By key, and by option such as "--lr". NULL if the settings cannot be read. A value keeps the
     * placeholders for what only an attempt knows, so that no id makes a difference. */
    json_t *values;
    strvec given;       /* the keys that someone set */
    char *bare_command; /* trainer.command without its options */
} run_traits;

/* `id` is the one that `resolved` was resolved for. */
run_traits traits_of(const settings *written, const settings *resolved, const char *id);
/* Also adds the run's secrets. */
bool traits_read(const run *r, run_traits *traits, strvec *secrets, errinfo *err);
/* For another machine; secrets are not hidden. */
void traits_add_to_json(const run_traits *traits, json_t *object);
run_traits traits_from_json(const json_t *object);
void traits_free(run_traits *traits);
/* Appends the keys and options that differ, in order. An option that only repeats a key is left
 * out, and so is a command that differs only in its options. */
void traits_list_differences(const run_traits *const *all, size_t count, strvec *keys);
/* A copy of a value that is safe to pass on; NULL if the run has none. */
char *traits_show(const run_traits *traits, const char *key, const strvec *secrets);

/* For qsort: the best first. Scores of different metrics do not compete, and are only kept apart.
 */
int comparison_order(const run_summary *a, const run_summary *b);
bool comparison_has_score(const run_summary *s);

enum { COMPARISON_MAX_RUNS = 10000 };

typedef struct {
    run_summary summary;
    run_traits traits;
    char *tags;    /* joined by commas */
    opt_int bytes; /* of the files that it wrote and that are still there */
    json_t *json;  /* for another host's run, its summary_to_json; else NULL */
} compared_run;

/* {0} is an empty one. */
typedef struct {
    compared_run *runs; /* best first */
    size_t count;
    strvec keys; /* those that differ */
    strvec secrets;
    strvec warnings;
} comparison;

#define AUTO_COMPARISON AUTO(comparison_free) comparison

bool comparison_gather(comparison *c, const strvec *ids, errinfo *err);
/* For runs that were added by other means: sorts them, and finds the keys that differ. */
void comparison_finish(comparison *c);
void comparison_free(comparison *c);
