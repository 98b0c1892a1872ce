/* Gets a run its GPUs on this host: settings in, a placement out. It joins gpu/ (what is there)
 * and queue/ (whose turn it is). */
#pragma once

#include "config/settings.h"
#include "launch/placement.h"
#include "queue/ticket.h"

typedef struct reservation reservation;

typedef enum { RESERVE_GRANTED, RESERVE_WAITING, RESERVE_REFUSED } reserve_verdict;

typedef struct {
    reserve_verdict verdict;
    placement where; /* one node: what was granted or, in a preview, what would be waited for */
    char why[512];   /* "GPU 0 is in use (pid 4121, 9.1 GiB), so taking GPU 1 alone", whom it
                        waits for, or why it is refused; empty if there is nothing to say */
} reserve_answer;

void reserve_answer_free(reserve_answer *answer);

/* What a run would get now; reserves and writes nothing. Fails for what waiting cannot mend (no
 * GPU, a broken driver, more than exist) and for gpu.whenBusy = fail. */
bool reserve_preview(const settings *s, reserve_answer *answer, errinfo *err);

/* Joins the queue. `count`, when known, replaces gpu.count: restarts keep theirs. */
NEVER_NULL reservation *reserve_join(const settings *s, const char *run_id, opt_int count);
/* Before the first poll: its slice goes to the emptiest GPU, and not beside other slices. */
void reserve_spread(reservation *r);
/* Takes over the granted ticket that a dead supervisor left with its keeper or trainer. NULL if
 * that ticket is gone. */
reservation *reserve_adopt(const settings *s, const char *run_id, const char *name);
/* While it waits for the driver's first answer, `why` is empty. Never blocks for long. Call it
 * until it is granted or refused: whenever reserve_wake_fd is readable or SIGURG has come, and
 * within reserve_delay seconds. */
reserve_answer reserve_poll(reservation *r);
double reserve_delay(const reservation *r);
#define RESERVE_LONGEST_DELAY 2.0
/* -1 if there is none. It can change between calls. */
int reserve_wake_fd(const reservation *r);
/* The reservation lasts while any process holds this descriptor, so keeper and trainer inherit
 * it. -1 for a run without GPUs. */
int reserve_held_fd(const reservation *r);
/* The name to record for reserve_adopt; NULL for a run without GPUs. */
const char *reserve_ticket(const reservation *r);
/* Gives the GPUs up, whoever still holds the descriptor, and frees *r. */
void reserve_release(reservation **r);
/* Keeps the ticket from being cleaned away. Call it on every turn while the GPUs are held. */
void reserve_tend(reservation *r);
/* Keeps only a slice of the GPUs that it holds. */
void reserve_narrow(reservation *r, int64_t slice);
/* What it asks for or holds; NULL for a run without GPUs. */
const ticket *reserve_own_ticket(const reservation *r);

/* For a pause of a run with GPUs: lets them go but keeps the ticket that its processes hold. */
bool reserve_step_aside(reservation *r, errinfo *err);
/* Posts a paused run's ticket of that name again: one that has stepped aside from those GPUs. */
reservation *reserve_rejoin(const settings *s, const char *run_id, const char *name,
                            const placement_node *node, errinfo *err);
/* Queues for the same GPUs again, from the back; reserve_poll then tells when it has them. */
bool reserve_step_back_in(reservation *r, errinfo *err);
/* Says that it waits because it made way, so that two runs do not keep displacing each other. */
void reserve_mark_yielded(reservation *r);
