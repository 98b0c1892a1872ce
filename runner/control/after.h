/* Chains: a run or sweep that waits for those in its run.after.
 *
 * A follower leaves empty files in `followers/` of each run that it needs: ID from when it is made,
 * and ID@STAMP for each checkpoint that it has been given. They count for as long as it exists. */
#pragma once

#include "run/run.h"

enum { AFTER_MAX_RUNS = 1000 };

/* The value of run.after with ids in place of names, or NULL with the error. `id` is the
 * follower's, or NULL if it has none yet. */
char *after_resolve(const settings *s, const char *id, errinfo *err);
/* Makes those ids the setting, if there is one. */
bool after_pin(settings *s, errinfo *err);
bool after_hold(const settings *s, const char *id, errinfo *err);

/* {0} to begin with. */
typedef struct {
    double next_check, next_query; /* clock_steady */
    char why[sizeof(errinfo){0}.text];
} after_watch;

typedef enum { AFTER_WAITS, AFTER_NEVER, AFTER_NOW } after_verdict;

/* Cheap enough for every turn. With AFTER_NOW, *event is for the owner to record; otherwise
 * watch->why explains. */
after_verdict after_poll(after_watch *watch, const run *r, const settings *s, json_t **event);
/* For a run that has been let go: whether another follows the first of those that it waited for. A
 * trial's sweep does. */
bool after_has_company(const run *r);

/* Fails while a run that has not ended needs that one. */
bool after_check_removal(const char *id, errinfo *err);
/* Appends the names of the holds in that run's folder whose followers exist. */
void after_list_holds(const char *run_dir, strvec *holds);
bool after_holds_have(const strvec *holds, int64_t stamp);
