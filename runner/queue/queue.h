/* A host's GPU queue: one folder shared by all users, with one ticket file per run.
 *
 * A ticket counts while any process holds a shared flock on it, so it never outlives its run.
 * There is no lock on the folder, which a stopped process could hold for ever. Instead a run writes
 * its claim first and reads the others' tickets afterwards: of two that claim one GPU at once, at
 * least one sees the other, and withdraws. That also makes it safe to overlook a ticket that is
 * being rewritten, provided that none is rewritten while it holds GPUs it means to keep.
 *
 * Whatever else is in the folder is another user's doing: it is never followed, written or removed,
 * and cannot make a reader wait. */
#pragma once

#include "queue/ticket.h"

enum { QUEUE_TICKET_LIMIT = 16384 };

/* $RUNNER_LOCK_DIR, or the default. */
const char *queue_folder(void);
/* Whether this user could post a ticket. Writes nothing. */
bool queue_check(errinfo *err);
/* Appends the tickets that count, for onlookers. Writes nothing; a missing folder holds none. */
bool queue_read(ticket_list *tickets, errinfo *err);

/* This process's own ticket. */
typedef struct queue_entry queue_entry;

/* Creates the folder if need be, and fills in t->user, and t->name if that is empty. */
queue_entry *queue_post(ticket *t, errinfo *err);
/* Shares in a ticket of this user's that another process keeps alive. NULL if there is none. */
queue_entry *queue_adopt(const char *name, ticket *t);
bool queue_rewrite(queue_entry *entry, const ticket *t, errinfo *err);
/* Shows that the owner is responsive, and posts the ticket again if a cleaner removed it. Cheap
 * enough for every turn of a loop. */
bool queue_tend(queue_entry *entry, errinfo *err);
/* The same for a process that shares in a ticket and never rewrites it. It does not make the owner
 * look responsive, and posts nothing that was withdrawn. */
void queue_keep(queue_entry *entry);
/* Appends all tickets that count but this one, and removes this user's dead ones. Fails for two
 * seconds after a cleaner removed this one, as those that are ahead may be missing too. */
bool queue_read_others(queue_entry *entry, ticket_list *tickets, errinfo *err);
/* The descriptor that keeps the ticket alive. Its number never changes. */
int queue_held_fd(const queue_entry *entry);
/* Removes the ticket, whoever else holds it, and frees *entry. */
void queue_withdraw(queue_entry **entry);
/* Frees *entry, and leaves the ticket to its other holders. */
void queue_let_go(queue_entry **entry);

/* Whether the ticket of that name counts, and still waits. It reads no other. */
bool queue_still_waits(const queue_entry *entry, const char *name);

/* Has the next of this user's waiters for the same GPUs look at the queue now. Those far back do
 * not watch it. */
void queue_wake_next(const ticket *leaving, const ticket_list *tickets);

/* Whether tickets may have changed since the last call. From then on every change makes
 * queue_watch_fd readable. */
bool queue_has_changed(queue_entry *entry);
/* Ends that, as a user has only so many watches. The kernel can take 20 ms over it. */
void queue_stop_watching(queue_entry *entry);
/* -1 if there is none. */
int queue_watch_fd(const queue_entry *entry);
