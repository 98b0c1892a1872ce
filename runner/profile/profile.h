/* Where a run's time went, and what held it back. Plain data, and a pure function over it. */
#pragma once

#include "profile/activity.h"

/* Training is whatever of an attempt is none of the others. */
typedef enum { TIME_STARTUP, TIME_TRAINING, TIME_VALIDATION, TIME_SAVING, TIME_KINDS } time_kind;
extern const char *const time_kind_names[TIME_KINDS];

typedef struct {
    time_kind kind;
    double from, to; /* Unix times */
} profile_span;

/* One node's means over the training time of the latest attempt that has any. */
typedef struct {
    char host[65];
    activity_row mean;
} profile_node;

typedef struct {
    profile_span *spans; /* in order of time, without overlap, and without pauses */
    size_t span_count;
    opt_real seconds[TIME_KINDS];
    int64_t saves;
    profile_node *nodes;
    size_t node_count;
    bool wants_gpus;

    const char *verdict; /* static; NULL with too little evidence */
    char evidence[400];  /* for the verdict, or for why there is none */
    char advice[300];    /* the one change that would help most; may be empty */
} run_profile;

#define AUTO_PROFILE AUTO(profile_free) run_profile

void profile_free(run_profile *p);
/* Fills in the verdict, the evidence and the advice from the rest. */
void profile_judge(run_profile *p);
/* Whether the verdict is one to act on. */
bool profile_has_finding(const run_profile *p);
