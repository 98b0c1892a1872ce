/* run.after: holds a run back from GPUs and schedulers until those before it have finished. */
#include "control/after.h"
#include "control/given.h"
#include "os/worker.h"
#include "supervisor/duty.h"

typedef struct {
    after_watch watch;
    worker copying;
    bool has_copied;
} after_duty;

static void *open_duty(supervisor *sup) {
    (void)sup;
    return mem_alloc(1, sizeof(after_duty));
}

static json_t *copy_in_worker(void *sup) {
    AUTO_STRVEC warnings = {0};
    given_make_copies(supervisor_run(sup), &warnings);
    return json_pack("{so}", "warnings", jsonx_texts(&warnings));
}

/* Before the run queues, since that may take days. True while it is at it. */
static bool copy_given(after_duty *d, supervisor *sup) {
    AUTO_JSON *answer = NULL;
    AUTO_STRVEC warnings = {0};
    if (d->has_copied || !given_may_need_copy(&supervisor_state(sup)->after))
        return false;
    if (worker_is_busy(&d->copying) ? !worker_collect(&d->copying, &answer)
                                    : worker_start(&d->copying, copy_in_worker, sup, NULL))
        return true;
    jsonx_get_texts(answer, "warnings", &warnings);
    if (!answer)
        strvec_add(&warnings, "the checkpoint that it was given could not be copied");
    for (size_t i = 0; i < warnings.count; i++)
        supervisor_note(sup, NOTE_WARNING, "%s", warnings.items[i]);
    d->has_copied = true;
    return false;
}

static bool place(void *self, supervisor *sup) {
    after_duty *d = self;
    after_watch *watch = &d->watch;
    json_t *event = NULL;
    if (!run_link_is_pending(&supervisor_state(sup)->after, supervisor_settings(sup)))
        return copy_given(d, sup);
    switch (after_poll(watch, supervisor_run(sup), supervisor_settings(sup), &event)) {
    case AFTER_WAITS:
        supervisor_wait_for(sup, watch->why);
        break;
    case AFTER_NEVER:
        supervisor_end(sup, RUN_FAILED, NULL, watch->why);
        break;
    case AFTER_NOW:
        supervisor_record(sup, event, true);
        supervisor_load_settings(sup);
        supervisor_wake_in(sup, 0);
        break;
    }
    return true;
}

static void close_duty(void *self, supervisor *sup) {
    after_duty *d = self;
    worker_cancel(&d->copying);
    duty_free(d, sup);
}

const duty duty_after = {.open = open_duty, .place = place, .close = close_duty};

/* A run that has a checkpoint of its own may never look at the other's again. */
static bool prepare(void *self, supervisor *sup) {
    (void)self;
    json_t *moved = NULL;
    errinfo err;
    const run *r = supervisor_run(sup);
    if (!settings_text(supervisor_settings(sup), AFTER_KEY) || !r->state.after.runs ||
        given_relocate(r, after_has_company(r), &moved, &err)) {
        if (moved)
            supervisor_record(sup, moved, true);
    } else if (supervisor_state(sup)->checkpoint) {
        supervisor_note(sup, NOTE_WARNING, "%s", err.text);
    } else {
        supervisor_end(sup, RUN_FAILED, NULL, err.text);
    }
    return true;
}

const duty duty_given = {.prepare = prepare};
