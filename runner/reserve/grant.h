/* Who gets which GPU: a pure function of the queue's tickets and a snapshot. Every waiter works it
 * out for itself, and takes only what is left once those ahead of it are served. */
#pragma once

#include "gpu/mask.h"
#include "queue/ticket.h"

/* What a process takes on a card beyond its slice: the CUDA context. */
#define GRANT_CONTEXT_BYTES ((int64_t)512 << 20)

/* How one device stands when a waiter's turn comes. */
typedef struct {
    const ticket *holder; /* one that has it, or is ahead and about to take it */
    bool whole;
    int64_t promised;            /* to slices, with their contexts */
    const ticket *kept_for;      /* the first one ahead that wants it and cannot be served yet */
    bool foreign;                /* someone uses it without runner, */
    const gpu_process *stranger; /* and this is the process, if one shows */
} grant_seat;

typedef struct {
    const gpu_snapshot *snapshot;
    const ticket_list *tickets; /* may or may not include the waiter's own */
    bool hopeful;               /* suppose that whoever uses a GPU without runner has left */
    bool after_yielding;        /* suppose that the runs which yield to the waiter have paused */
} grant_world;

enum { GRANT_NOTICE = 8 };

/* It points into the world that it was made from. */
typedef struct {
    gpu_list chosen;         /* empty if the waiter must go on waiting */
    const ticket *preceding; /* the last one ahead that wants one of its GPUs and is not served */
    size_t ahead;            /* those ahead that want all of them, which it cannot pass */
    const ticket *herald;    /* its user's last among those, GRANT_NOTICE or more before it */
    grant_seat seats[GPU_DEVICE_LIMIT]; /* by position in the snapshot */
} grant;

void grant_decide(const grant_world *world, const ticket *waiter, grant *result);
/* Whether the GPUs that `claimant` says it holds have room for it beside the other holders. */
bool grant_claim_stands(const grant_world *world, const ticket *claimant);
/* Whether the waiter could take the device at that position, as the seats stand. */
bool grant_has_room(const grant_world *world, const grant *result, size_t position,
                    const ticket *waiter);
/* The ticket of the run that the process belongs to, as far as can be told; else NULL. */
const ticket *grant_owner_of(const gpu_snapshot *snapshot, const ticket_list *tickets,
                             const gpu_process *process);
