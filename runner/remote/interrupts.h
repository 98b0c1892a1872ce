/* INT and TERM as events, for a loop that a dead link can hold up for minutes. A thread of its own
 * notices a signal that is not dealt with. */
#pragma once

typedef struct interrupts interrupts;

/* `overdue` is called on that thread, with the borrowed `subject`, and is to end the process. */
interrupts *interrupts_catch(void (*overdue)(const char *subject), const char *subject);
/* The next signal, or 0. It counts as dealt with at the call after. */
int interrupts_next(interrupts *caught);
/* Drops the signals that wait. Later ones end the process as usual. */
void interrupts_release(interrupts **caught);
