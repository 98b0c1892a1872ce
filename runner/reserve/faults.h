/* The GPUs that have failed this user's runs within the last day. Each has a small file in
 * $RUNNER_HOME/gpu-faults, so a login node knows of its compute nodes' too. It is only advice: a
 * file that is lost or cannot be read costs one more attempt on a bad card. */
#pragma once

#include "base/strvec.h"
#include "gpu/snapshot.h"

typedef struct {
    const char *host;
    const char *uuid; /* "" if only the host is known */
    const char *run;
    int64_t attempt;
    const char *summary; /* "a GPU reported an uncorrectable memory error" */
    bool is_certain;     /* or it is only one of the attempt's cards */
} gpu_fault;

/* Whether a failure of that cause, which may be NULL, is the hardware's. */
bool faults_are_meant_by(const char *cause);
/* Recording the same attempt again changes nothing. */
bool faults_record(const gpu_fault *fault, errinfo *err);
/* Sets `faults` and `last_fault` of its devices. */
void faults_mark(gpu_snapshot *snapshot);
/* Appends the hosts on which a GPU last failed that run. */
void faults_list_hosts(const char *run, strvec *hosts);
