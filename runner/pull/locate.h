/* Where a pull looks: at one path, in a folder, or in the runs of this machine or of a host. */
#pragma once

#include "pull/pull.h"

/* The hidden command by which a host's runner answers with a candidate_list. */
#define LOCATE_COMMAND "locate-checkpoints"

typedef struct {
    const settings *settings;
    pull_source *source;
    candidate_query query;
    char *name;             /* the query's */
    char *run;              /* the query's */
    char *path;             /* or NULL */
    char *folder;           /* or NULL */
    bool may_start_at_root; /* the path or folder is a URL's, and has not been looked for yet */
    bool lacks_runner;
    candidate_search search_own_runs;
    void (*notice)(const char *text);
} locator;

locator locator_new(const settings *s, pull_source *from, const pull_request *request,
                    void (*notice)(const char *text));
void locator_free(locator *l);
bool locator_find(locator *l, candidate_list *list, errinfo *err);
/* For a candidate that came from no run: the SHA-256 that the host's runner has recorded for it, or
 * NULL. Fails only if the link does. */
bool locator_find_digest(locator *l, const char *path, char **sha256, errinfo *err);
/* Later searches look at that run alone. */
void locator_keep_to(locator *l, const char *run);
