/* What the supervisor does about outages of the run's own folder: nothing, until it is back. */
#include "os/clock.h"
#include "os/signals.h"
#include "supervisor/internal.h"

#include <signal.h>

/* A folder that answers while some file keeps failing has a bad block, and will not get better. */
enum { LONGEST_DOUBT_SECONDS = 60, DOUBT_GAP_SECONDS = 10 };

void supervisor_outwait(supervisor *sup) {
    for (bool told = false; ownership_is_away(&sup->folder); clock_sleep(OWNERSHIP_RETRY_SECONDS)) {
        /* A waiter lets those behind it pass. */
        if (sup->placed && sup->reservation)
            reserve_tend(sup->reservation);
        if (!told && sup->phase == PHASE_RUN && signals_is_pending(SIGTERM)) {
            attempt_signal_keepers(&sup->report, ORDER_TERMINATE);
            told = true;
        }
        sup->activity.last = clock_steady();
        sup->doubt = (time_span){0};
        sup->summary_due = 0;
        for (size_t i = 0; sup->keepers && i < sup->report.node_count; i++)
            sup->keepers[i].replacements = 0;
    }
}

bool supervisor_is_written_off(supervisor *sup) {
    bool written_off = owner_is_written_off(sup->run.dir, sup->folder.number);
    if (written_off || ownership_is_sure(&sup->folder))
        return written_off;
    supervisor_outwait(sup);
    return owner_is_written_off(sup->run.dir, sup->folder.number);
}

bool supervisor_is_sure(supervisor *sup) {
    if (ownership_is_sure(&sup->folder))
        return true;
    double now = clock_steady();
    if (now - sup->doubt.to > DOUBT_GAP_SECONDS)
        sup->doubt.from = now;
    sup->doubt.to = now;
    return now - sup->doubt.from > LONGEST_DOUBT_SECONDS;
}
