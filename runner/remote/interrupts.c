#include "remote/interrupts.h"

#include "base/memory.h"
#include "os/file.h"
#include "os/signals.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { LOOK_MILLISECONDS = 250, OVERDUE_CHECKS = 8000 / LOOK_MILLISECONDS };

struct interrupts {
    void (*overdue)(const char *subject);
    const char *subject;
    sigset_t earlier_mask;
    int signals;
    int stop[2]; /* a pipe, whose closing ends the thread */
    pthread_t thread;
    bool running;
    atomic_bool in_hand;
    atomic_int checks; /* that found a signal, since the loop last asked for one */
};

static void *watch(void *context) {
    interrupts *caught = context;
    while (poll(&(struct pollfd){caught->stop[0], POLLIN, 0}, 1, LOOK_MILLISECONDS) <= 0) {
        bool waits = poll(&(struct pollfd){caught->signals, POLLIN, 0}, 1, 0) > 0;
        if ((waits || caught->in_hand) && ++caught->checks >= OVERDUE_CHECKS)
            caught->overdue(caught->subject);
    }
    return NULL;
}

interrupts *interrupts_catch(void (*overdue)(const char *subject), const char *subject) {
    interrupts *caught = mem_alloc(1, sizeof *caught);
    caught->overdue = overdue;
    caught->subject = subject;
    pthread_sigmask(SIG_BLOCK, NULL, &caught->earlier_mask);
    caught->signals = signals_catch((const int[]){SIGINT, SIGTERM, 0});
    caught->stop[0] = caught->stop[1] = -1;
    /* Without the thread, the link's own time limit still ends the wait. */
    caught->running = pipe2(caught->stop, O_CLOEXEC) == 0 &&
                      pthread_create(&caught->thread, NULL, watch, caught) == 0;
    return caught;
}

int interrupts_next(interrupts *caught) {
    int number = signals_next(caught->signals);
    caught->in_hand = number != 0;
    caught->checks = 0;
    return number;
}

void interrupts_release(interrupts **caught) {
    interrupts *c = TAKE(*caught);
    if (!c)
        return;
    file_close(&c->stop[1]);
    if (c->running)
        pthread_join(c->thread, NULL);
    while (signals_next(c->signals))
        continue;
    pthread_sigmask(SIG_SETMASK, &c->earlier_mask, NULL);
    file_close(&c->signals);
    file_close(&c->stop[0]);
    free(c);
}
