/* The pull command: find the checkpoints, fetch them, and outlast a failing link. */
#pragma once

#include "config/settings.h"
#include "pull/candidate.h"
#include "pull/fetch.h"

typedef struct {
    candidate_query query;
    const char *path; /* at the source, instead of a search; or NULL */
    const char *dest; /* a folder if it is one or ends with a slash, else the new name */
    bool path_is_from_url;
    bool force;
    candidate_search search_own_runs; /* for a pull from this machine */
} pull_request;

/* Borrowed for the length of the callback. */
typedef struct {
    const candidate *candidate;
    const char *from; /* as source_describe gives it */
    const char *target;
    const char *sha256; /* the recorded one that it was checked against, or NULL */
    fetch_result result;
    int64_t transferred; /* bytes */
    double seconds;
} pull_delivery;

typedef struct {
    fetch_observer fetch;
    void (*delivered)(void *context, const pull_delivery *delivery);
} pull_observer;

/* `host` is NULL for this machine. */
bool pull(const settings *s, connection *host, const pull_request *request,
          const pull_observer *observer, errinfo *err);
