/* Compares the disk with the catalogue, and judges what is new. It writes nothing, but can be slow,
 * so a supervisor does it in a worker.
 *
 * New checkpoints come from the observer's record of what the trainer wrote. checkpoint.dir is
 * searched only between attempts, and while that record may lack them. */
#pragma once

#include "catalog/catalog.h"
#include "observe/observe.h"
#include "run/node.h"

typedef enum {
    SURVEY_DURING, /* the latest attempt is running */
    SURVEY_AT_END, /* it has ended, and nobody has looked since */
    SURVEY_LATER,  /* anybody may have written there since */
} survey_moment;

typedef struct {
    const run *run;
    const settings *resolved;
    survey_moment moment;
    const attempt_report *report; /* of the latest attempt */
    const observation *seen;      /* up to that attempt */
    json_t *touched; /* its keys are the observed paths to look at; NULL for all of that attempt */
    bool thorough;   /* look at every entry and pointer, not only where something has happened */
    const strvec *data_folders; /* not to be searched; or NULL */
    const timeline *reports;    /* of that attempt; or NULL */
    /* Unix times. */
    double watched_since; /* when this supervisor took over */
    double surveyed;      /* when the survey before this one began */
    /* For slow checks, by clock_steady; or 0. The next survey makes up for them. */
    double deadline;
    const strvec *renamed; /* as in folder_watch, or NULL */
} survey_request;

/* The result has
 *   entries            `checkpoint` events that bring the catalogue up to date
 *   again              observed paths that are being written, and may yet turn out checkpoints
 *   searched           whether checkpoint.dir was; then also
 *   folders, data_folders   as in checkpoint_listing
 *   restless           whether something is about to become good
 *   growing            a stamp of all that is being written, or 0
 *   rival              another run that has written over one of them, or null
 *   free, log_free     bytes, where the newest checkpoints and the logs go
 *   error              only if something cannot be read; no entry is called gone for that
 * It changes the catalogue as it goes, but drops no entry. */
json_t *ckpt_survey(const survey_request *asked, catalog *c);

/* Reads what is new of an attempt's records. */
bool catalog_observe(const run *r, int64_t attempt, observation *seen);

/* For commands that report: the recorded catalogue, brought up to date unless a supervisor is doing
 * that. If the folder cannot be searched it fails, and *c is the catalogue as recorded. */
bool catalog_read_current(run *r, catalog *c, errinfo *err);
