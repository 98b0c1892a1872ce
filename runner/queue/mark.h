/* What shows that a GPU is held when its ticket has been removed, or the whole lock folder.
 *
 * A mark is a read lock on one byte of the folder above the lock folder, so no cleaner can remove
 * it and every user can see it. The byte's offset is the CRC-32 of the lock folder's name and the
 * GPU's UUID, without its top two bits, followed by the CRC-32 of the ticket's name. Whoever can
 * outlive the others sets marks of their own: supervisor, keeper and trainer. */
#pragma once

#include "queue/ticket.h"

/* Returns the descriptor that keeps the marks, close-on-exec; -1 if there are none. */
int queue_mark(const char *ticket_name, const strvec *uuids);
/* Appends a stand-in that holds each of the waiter's GPUs whose mark belongs to none of the
 * tickets. Call it after reading them. Returns whether there was any. */
bool queue_add_unlisted(const ticket *waiter, ticket_list *tickets);
