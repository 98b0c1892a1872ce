/* Brings one file, folder or set here, so that it appears under its name whole and verified or not
 * at all. */
#pragma once

#include "pull/source.h"

/* Any may be called often; none may be NULL. */
typedef struct {
    void (*progress)(void *context, const char *name, int64_t done, int64_t total);
    void (*notice)(const char *text);
    void *context;
} fetch_observer;

typedef struct {
    const char *path;   /* at the source */
    const char *name;   /* that it goes by, which tells its format */
    const char *target; /* here */
    const char *sha256; /* of the unpacked content, as its run recorded it; or NULL */
    bool packed;        /* gzipped by runner, and to be unpacked */
    bool force;         /* may replace a different target */
    bool finished;      /* known not to be being written */
    double patience;    /* seconds to wait for one that is */
} fetch_request;

typedef struct {
    bool was_present; /* the target was identical already */
    int64_t size;
    size_t dangling;    /* links that lead nowhere, and so were left out */
    int64_t resumed_at; /* 0 unless an earlier copy was taken up */
    const char *format; /* static; NULL unless the format says that it is complete */
} fetch_result;

/* Fails with EBUSY for one that is still being written, EBADMSG for a broken one and EEXIST for a
 * different target. After a lost connection or a full disk, the next call resumes. */
bool fetch(pull_source *from, const fetch_request *request, const fetch_observer *observer,
           fetch_result *result, errinfo *err);
