/* Owning a run's folder, for its supervisor or a sweep's controller: the claim, the events, the
 * requests and the summary that is also the heartbeat. store/owner.h describes the files. */
#pragma once

#include "run/summary.h"
#include "store/request.h"

/* Starts as {0}. */
typedef struct {
    run *run;       /* borrowed */
    int64_t number; /* 0 until the claim is won */
    journal events;
    run_summary summary; /* the owner fills it in before ownership_publish */
    buffer summary_written;
    strvec served;                        /* requests whose files could not be removed */
    uint64_t failures;                    /* outage_count when the folder was last asked */
    char *why_away;                       /* NULL while it is not */
    double away_since, back_at, beat_due; /* clock_steady */
} ownership;

/* Makes this process the owner after `latest`, which run_owner_life found gone. Leaves `number` 0
 * if another process was quicker. */
bool ownership_claim(ownership *o, run *r, int64_t latest, errinfo *err);
/* Applies an event to the run's state and appends it; ownership passes. False if the disk has not
 * taken it yet. `sync` is for what a later step relies on. */
bool ownership_record(ownership *o, json_t *event, bool sync);
/* Tries again to write what the disk has not taken. Call it on every turn. */
void ownership_flush(ownership *o);

/* Whether the folder is away; it is asked only after some call has failed by an outage. The owner
 * then does nothing but ask again, OWNERSHIP_RETRY_SECONDS apart. Once it is back, all events are
 * on disk, with a note of the wait. */
bool ownership_is_away(ownership *o);
#define OWNERSHIP_RETRY_SECONDS 0.2
/* Whether no call has failed by an outage since then, so that what was read can be acted on. */
bool ownership_is_sure(const ownership *o);

/* False leaves the request waiting. */
typedef bool (*request_handler)(void *context, const request *asked);
/* Passes each waiting request to `handle`, oldest first. Returns how many it took. */
size_t ownership_serve(ownership *o, request_handler handle, void *context);

/* Stores the summary if it has changed or a heartbeat is due. `durable` stores it in any case, and
 * proof against a power cut. */
void ownership_publish(ownership *o, bool durable);
/* Records that the run has ended, and moves it to the list of ended runs. */
void ownership_end(ownership *o, run_status status, const char *failure, const char *reason);
/* Writes the last event, after which another process may claim the folder. If that is away, it
 * waits for it or for a SIGTERM. */
void ownership_release(ownership *o);
void ownership_free(ownership *o);
