/* Records when the output reached each epoch; history/feed.h describes the marks. */
#include "os/clock.h"
#include "supervisor/duty.h"

#include <math.h>

enum { STEP_MARK_SECONDS = 30 };

typedef struct {
    journal marks;
    score_progress marked;
    double next_step_mark;
} marker;

static void *open_marks(supervisor *sup) {
    (void)sup;
    return mem_alloc(1, sizeof(marker));
}

static opt_real whole(opt_real epoch) {
    return (opt_real){epoch.known, floor(epoch.value)};
}

/* Without a validation score the metric is the loss, which changes with every step. */
static bool is_worth_marking(const marker *m, const score_progress *now, bool is_last) {
    bool moved =
        now->step.value != m->marked.step.value || !opt_real_equal(now->latest, m->marked.latest);
    return !opt_real_equal(whole(now->epoch), whole(m->marked.epoch)) ||
           (!opt_real_equal(now->latest, m->marked.latest) &&
            !opt_real_equal(now->latest, now->last_loss)) ||
           (moved && (is_last || clock_steady() >= m->next_step_mark));
}

static void mark(marker *m, supervisor *sup, bool is_last) {
    const score_progress *now = supervisor_progress(sup);
    if (supervisor_reading_of(sup).behind || !supervisor_reading_of(sup).offset ||
        !is_worth_marking(m, now, is_last))
        return;
    AUTO_FREE char *path =
        owner_journal_path(supervisor_run(sup)->dir, "marks", supervisor_number(sup));
    if (!m->marks.path && !journal_create(&m->marks, path, NULL))
        return;
    AUTO_JSON *record = journal_record("mark");
    if (is_last)
        jsonx_set(record, "t", jsonx_real(run_state_last_attempt(supervisor_state(sup))->ended));
    jsonx_set_int(record, "attempt", supervisor_reading_of(sup).attempt);
    jsonx_set_int(record, "offset", supervisor_reading_of(sup).offset);
    jsonx_set(record, "epoch", jsonx_real(now->epoch));
    jsonx_set(record, "step", jsonx_int(now->step));
    jsonx_set(record, "loss", jsonx_real(now->last_loss));
    jsonx_set(record, "latest", jsonx_real(now->latest));
    journal_append(&m->marks, record, false, NULL);
    m->marked = *now;
    m->next_step_mark = clock_steady() + STEP_MARK_SECONDS;
}

static void tick(void *self, supervisor *sup) {
    if (supervisor_phase_of(sup) == PHASE_RUN)
        mark(self, sup, false);
}

static bool settle(void *self, supervisor *sup) {
    mark(self, sup, true);
    return true;
}

static void close_marks(void *self, supervisor *sup) {
    (void)sup;
    journal_close(&((marker *)self)->marks);
    free(self);
}

const duty duty_marks = {.open = open_marks, .tick = tick, .settle = settle, .close = close_marks};
