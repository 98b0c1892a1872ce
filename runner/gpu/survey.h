/* Takes a snapshot of this host's GPUs. Drivers are asked only in a short-lived child, so they cost
 * the caller no memory, and a card or a driver that hangs is reported as such. */
#pragma once

#include "gpu/snapshot.h"
#include "os/worker.h"

/* Identity, health, memory and processes are always read. These cost more. */
enum {
    GPU_ASK_LINKS = 1 << 0,
    GPU_ASK_LOAD = 1 << 1,
    GPU_ASK_ERRORS = 1 << 2,
    GPU_ASK_SENSORS = 1 << 3, /* also list cards that draw power but that no runtime can use */
};

typedef struct {
    unsigned asks;
    bool hurried;           /* for a display: give up on a slow driver sooner */
    uint64_t known_hanging; /* bit N: report card N as hanging without waiting for it again */
} gpu_question;

/* For renewing a snapshot or {0}: asks for links and errors only once, and waits for no card that
 * hung. */
gpu_question gpu_question_after(const gpu_snapshot *earlier);

/* Blocks until it is done. It cannot fail: trouble is part of the snapshot. */
gpu_snapshot gpu_survey_now(gpu_question question);

typedef struct gpu_sheet gpu_sheet;

/* The same for a poll loop. {0} is idle. */
typedef struct {
    worker worker;
    gpu_sheet *sheet;
    unsigned steps_seen;
    double last_step;
} gpu_survey;

void gpu_survey_start(gpu_survey *survey, gpu_question question);
bool gpu_survey_is_busy(const gpu_survey *survey);
/* Readable when there is something to collect; -1 if there is none. A hang is noticed only by
 * collecting, so do that a few times a second as well. */
int gpu_survey_fd(const gpu_survey *survey);
/* Never blocks. True once, when it has replaced *snapshot, an earlier one or {0}, whose links it
 * keeps. */
bool gpu_survey_renew(gpu_survey *survey, gpu_snapshot *snapshot);
void gpu_survey_cancel(gpu_survey *survey);
