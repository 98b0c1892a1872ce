/* A duty is one concern of the supervisor: a row of hooks with private data. Any hook may be NULL.
 * None may block: slow work goes into a worker (os/worker.h), collected in `tick`. The supervisor
 * can be killed between any two statements, so whatever must last is an event, replayed in `open`.
 */
#pragma once

#include "store/request.h"
#include "supervisor/supervisor.h"

typedef struct {
    /* When the supervisor has claimed the run. Returns the `self` of the other hooks. */
    void *(*open)(supervisor *sup);
    /* On every turn of the loop, in every phase: ten times a second, or once while in the GPU
     * queue. */
    void (*tick)(void *self, supervisor *sup);
    /* For each score as it is read; feed_attempt says whose. */
    void (*point)(void *self, supervisor *sup, const score_point *point);
    /* True if it takes the request; it then calls supervisor_reply, now or later. Duties are asked
     * before the supervisor's own stop, kill and resume. */
    bool (*request)(void *self, supervisor *sup, const request *asked);
    /* The supervisor got SIGTERM. True if the duty knows why; otherwise it means a stop. */
    bool (*terminated)(void *self, supervisor *sup);
    /* In PHASE_PLACE, before this host's queue is asked. True if the duty sees to the placement: by
     * supervisor_place, supervisor_end or supervisor_leave, now or on a later turn. */
    bool (*place)(void *self, supervisor *sup);
    /* In PHASE_PREPARE, in the table's order, on every turn until it returns true. It may call
     * supervisor_resume_from or supervisor_end. */
    bool (*prepare)(void *self, supervisor *sup);
    /* May change the attempt before it is stored. False, with the error, fails the run. */
    bool (*amend)(void *self, supervisor *sup, attempt_spec *spec, errinfo *err);
    /* The last word before the keepers start. False, with the error, fails the run. */
    bool (*launch)(void *self, supervisor *sup, const settings *resolved, errinfo *err);
    /* No process of the attempt is left, and its scores are about to be read for the last time. */
    void (*exited)(void *self, supervisor *sup);
    /* In PHASE_SETTLE, after `exited` is recorded and the log is read, until it returns true. */
    bool (*settle)(void *self, supervisor *sup);
    /* Adds to the summary that is about to be written. */
    void (*summarise)(void *self, const supervisor *sup, run_summary *summary);
    /* Just before `ended` is recorded. */
    void (*end)(void *self, supervisor *sup);
    /* Frees `self`. The run may have another owner by now, so it writes nothing. */
    void (*close)(void *self, supervisor *sup);
} duty;

/* A `close` hook for data that is one block. */
void duty_free(void *self, supervisor *sup);
