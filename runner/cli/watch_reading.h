/* What the live view reads of this machine for each frame. */
#pragma once

#include "gpu/monitor.h"
#include "history/feed.h"
#include "status/status.h"

/* {0} has read nothing. */
typedef struct {
    gpu_monitor gpus;
    summary_list runs;
    run run; /* whose curve and log are shown */
    run_feed *feed;
    bool behind; /* more of its log waits to be read */
    buffer log;  /* the raw end */
} watch_reading;

/* `pinned`, unless NULL, is listed even if it is not recent. */
void watch_read_runs(watch_reading *w, const char *pinned);
/* `id` may be NULL. */
void watch_read_subject(watch_reading *w, const char *id);
void watch_reading_free(watch_reading *w);

/* On a host: answers the question "watch", which is {interval, pinned, subject, metric}. */
void watch_answer(const json_t *fields, json_t *answer);
