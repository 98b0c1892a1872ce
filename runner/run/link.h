/* What a run has from those that it waited for; see control/after.h. */
#pragma once

#include "base/json.h"
#include "config/settings.h"

#define AFTER_KEY "run.after"

enum { GIVEN_BEST, GIVEN_LATEST, GIVEN_COUNT };

typedef struct {
    char *path;    /* NULL if the settings do not ask for it */
    int64_t stamp; /* of its checkpoint_shape */
} given_checkpoint;

typedef struct {
    char *runs;   /* the value of run.after that has been waited for, or NULL */
    char *source; /* the run that saved the checkpoints */
    given_checkpoint given[GIVEN_COUNT];
} run_link;

/* Whether the run has still to wait. Once it has been let go, it never waits again. */
bool run_link_is_pending(const run_link *link, const settings *s);
void run_link_add_to(const run_link *link, json_t *event);
run_link run_link_from_event(const json_t *event);
void run_link_free(run_link *link);
