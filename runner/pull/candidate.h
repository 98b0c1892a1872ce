/* Which checkpoints answer what the user asked for. They come from a host's runs or from a plain
 * folder; the choice among them is the same. */
#pragma once

#include "base/json.h"
#include "pull/source.h"

typedef enum { WANT_NAMED, WANT_LATEST, WANT_BEST } candidate_want;

typedef struct {
    candidate_want want;
    const char *name; /* for WANT_NAMED */
    const char *run;  /* narrows the search; may be NULL */
    bool follows;     /* so the newest run is meant, though it has no checkpoint yet */
} candidate_query;

typedef struct {
    char *run;     /* its id; NULL for a folder's */
    char *name;    /* below the folder of checkpoints, and without the ".gz" of a packed one */
    char *path;    /* at the source */
    char *sha256;  /* or NULL */
    char *version; /* changes when it is written again */
    bool packed;
    bool finished; /* its run saw it completed */
} candidate;

typedef struct {
    candidate *items; /* the first is the one to take; older ones follow for WANT_LATEST */
    size_t count;
    char *note;  /* what to tell the user about the choice, or NULL */
    char *run;   /* the one to follow, or NULL */
    bool ended;  /* no more will come */
    char *empty; /* why there is none, or NULL */
} candidate_list;

#define AUTO_CANDIDATES AUTO(candidate_list_free) candidate_list

typedef bool (*candidate_search)(const candidate_query *query, candidate_list *list, errinfo *err);

void candidate_list_free(candidate_list *list);
/* How one runner tells another. */
json_t *candidate_list_to_json(const candidate_list *list);
bool candidate_list_from_json(const json_t *value, candidate_list *list, errinfo *err);

/* Whether `wanted` is the name or its last parts. */
bool candidate_name_matches(const char *name, const char *wanted);
/* Adds a hint with the few names that are most like the wanted one. */
void candidate_add_near_names(errinfo *err, const char *wanted, const strvec *names);
/* Says that nothing at `place` has the wanted name, and which of `names` are nearest. */
NEVER_NULL char *candidate_explain_miss(const char *wanted, const char *place, const strvec *names);
/* Says which one was taken of those at `places`, the first being it. NULL if there is no other. */
char *candidate_explain_choice(const char *wanted, const strvec *places, const char *how_to_choose);

/* Finding none is no failure: `empty` says why. */
bool candidates_in_folder(pull_source *s, const char *dir, const candidate_query *query,
                          candidate_list *list, errinfo *err);
