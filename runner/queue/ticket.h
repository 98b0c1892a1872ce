/* One run's place in a host's GPU queue, in a form that every release reads and writes.
 *
 * The file is named v1-UID-RANDOM, and counts while some process holds a shared flock on it. A
 * waiter touches it every two seconds. Its first line is a JSON object with "version" (1 or more)
 * and the fields below from `run` on, but for `choices`. Later releases may only add fields. */
#pragma once

#include "base/buffer.h"
#include "base/strvec.h"

#include <stdint.h>
#include <sys/types.h>

enum { TICKET_SIZE_LIMIT = 64 << 10, TICKET_NAME_SIZE = 64, TICKET_COUNT_CHOICES = 64 };

typedef struct {
    /* Known from the file itself, so they cannot be forged. */
    char name[TICKET_NAME_SIZE];
    uid_t user;
    bool responsive; /* its owner has touched it in the last few seconds */
    bool orphaned;   /* `pid` has ended */

    char run[256];
    pid_t pid;      /* all of the run's processes descend from it */
    double arrived; /* seconds of CLOCK_MONOTONIC, which all processes of a host share */
    int64_t priority;
    uint16_t counts[TICKET_COUNT_CHOICES]; /* numbers of GPUs that will do, the best first */
    size_t choices;                        /* none while it asks for nothing */
    strvec allowed;                        /* UUIDs */
    bool ordered;                          /* `allowed` is in order of preference */
    bool needs_peers;
    int64_t slice;       /* bytes of each GPU; 0 for all of it */
    bool spreads;        /* its slice goes to the emptiest GPU */
    strvec held;         /* UUIDs; empty until it is granted */
    bool yields;         /* it pauses for others, */
    bool yielded;        /* and is waiting because it did */
    int64_t host_memory; /* bytes that a pause under way is about to take */
} ticket;

typedef struct {
    ticket *items;
    size_t count;
} ticket_list;

void ticket_free(ticket *t);
void ticket_list_free(ticket_list *list);
#define AUTO_TICKETS AUTO(ticket_list_free) ticket_list

void ticket_format(const ticket *t, buffer *out);
/* Reads the first line into a ticket that starts as {0}. The text is untrusted. */
bool ticket_parse(const char *text, size_t length, ticket *t);

bool ticket_is_waiting(const ticket *t);
/* Whether it makes way for that waiter: another user's, or a more urgent one of its own user's. */
bool ticket_yields_to(const ticket *t, const ticket *waiter);
/* Sorts waiters into the order of service: first come, first served, except that a run steps back
 * behind its own user's more urgent ones. So a priority never costs another user anything. Those
 * that hold GPUs count as well, and are then left out. Returns how many remain. */
size_t ticket_sort_by_turn(const ticket **waiters, size_t count);
