/* Compares a checkpoint folder with the catalogue, and judges what is new. It writes nothing, but
 * can be slow, so a supervisor does it in a job. */
#pragma once

#include "catalog/catalog.h"
#include "run/node.h"

typedef enum {
    SURVEY_DURING, /* the latest attempt is running */
    SURVEY_AT_END, /* it has ended, and whatever is new is its work */
    SURVEY_LATER,  /* anybody may have written there since */
} survey_moment;

typedef struct {
    const run *run;
    const settings *resolved;
    survey_moment moment;
    const attempt_report *report; /* of the latest attempt */
    /* Unix times. */
    double watched_since; /* when this supervisor took over */
    double surveyed;      /* when the survey before this one began */
    double reported;      /* the trainer has reported a score since then */
    /* For slow checks, by clock_steady; or 0. The next survey makes up for them. */
    double deadline;
    const strvec *renamed; /* as in folder_watch, or NULL */
} survey_request;

/* The result has
 *   entries            `checkpoint` events that bring the catalogue up to date
 *   folders            the paths of those searched
 *   linked             the names that links point to
 *   restless           whether something is about to become good
 *   growing            a stamp of all that is being written, or 0
 *   free, log_free     bytes, where the checkpoints and the logs go
 *   error              only if the folder cannot be searched
 * It changes the places of the catalogue's entries as it goes. */
json_t *ckpt_survey(const survey_request *asked, catalog *c);

/* For commands that report: the recorded catalogue, brought up to date unless a supervisor is doing
 * that. If the folder cannot be searched it fails, and *c is the catalogue as recorded. */
bool catalog_read_current(run *r, catalog *c, errinfo *err);
