/* The duty that asks the trainer for checkpoints: checkpoint.every and `runner save`. */
#include "base/str.h"
#include "base/units.h"
#include "checkpoint/names.h"
#include "checkpoint/timeline.h"
#include "os/clock.h"
#include "os/signals.h"
#include "supervisor/duty.h"

#include <math.h>

enum { LISTING_SECONDS = 10 };

typedef struct {
    int64_t attempt;
    double period_began; /* clock_steady */
    char *order;         /* the last one sent */
    bool warned;
    strvec waiting;  /* the names of `save` requests to answer */
    double asked;    /* clock_steady */
    double asked_at; /* Unix time */
} saver;

static void *open_saver(supervisor *sup) {
    (void)sup;
    return mem_alloc(1, sizeof(saver));
}

static void close_saver(void *self, supervisor *sup) {
    saver *s = self;
    (void)sup;
    strvec_free(&s->waiting);
    free(s->order);
    free(s);
}

static const char *signal_name(const supervisor *sup) {
    return signals_name((int)settings_integer(supervisor_resolved(sup), "checkpoint.signal").value);
}

/* Why the trainer cannot be asked now, or NULL. */
static const char *obstacle(const supervisor *sup) {
    if (!settings_saves_on_request(supervisor_resolved(sup)))
        return "has no checkpoint.signal: set it to the signal that makes the trainer save";
    if (supervisor_state(sup)->status == RUN_PAUSED)
        return "is paused: resume it first";
    if (supervisor_phase_of(sup) != PHASE_RUN)
        return "has no trainer running at the moment";
    return supervisor_is_stopping(sup) ? "is stopping" : NULL;
}

static void order(saver *s, supervisor *sup) {
    free(s->order);
    s->order = supervisor_order_save(sup);
    s->period_began = clock_steady();
}

static void answer(saver *s, supervisor *sup, bool ok, char *text) {
    for (size_t i = 0; i < s->waiting.count; i++)
        supervisor_reply(sup, s->waiting.items[i], ok, "%s", text);
    strvec_free(&s->waiting);
    free(text);
}

static bool take_request(void *self, supervisor *sup, const request *asked) {
    saver *s = self;
    if (!str_equal(asked->verb, "save"))
        return false;
    if (obstacle(sup)) {
        supervisor_reply(sup, asked->name, false, "%s %s", supervisor_run(sup)->id, obstacle(sup));
        return true;
    }
    strvec_add(&s->waiting, asked->name);
    s->asked = clock_steady();
    s->asked_at = clock_now() - FILE_TIME_LAG;
    order(s, sup);
    return true;
}

static bool went_uncaught(const saver *s, const supervisor *sup) {
    opt_int reached = s->order ? supervisor_save_reached(sup, s->order) : (opt_int){0};
    return reached.known && reached.value == 0;
}

/* However long it takes. The catalogue gets a moment to list it. */
static void follow_image(saver *s, supervisor *sup) {
    opt_int made = supervisor_save_reached(sup, s->order);
    const char *text = supervisor_report(sup)->nodes[0].save_text;
    if (!made.known)
        s->asked = clock_steady();
    else if (!made.value || !checkpoint_name_is_image(text))
        answer(s, sup, false,
               str_format("%s was not saved: %s", supervisor_run(sup)->id,
                          supervisor_report(sup)->nodes[0].done ? "its trainer has ended" : text));
    else if (str_equal(supervisor_state(sup)->checkpoint, text) ||
             clock_steady() > s->asked + LISTING_SECONDS)
        answer(s, sup, true, str_dup(text));
}

static void follow_request(saver *s, supervisor *sup) {
    double patience = settings_real(supervisor_resolved(sup), "trainer.stopGrace").value;
    if (settings_saves_process(supervisor_resolved(sup))) {
        follow_image(s, sup);
    } else if (supervisor_activity_of(sup)->saved &&
               supervisor_activity_of(sup)->saved_at >= s->asked_at) {
        answer(s, sup, true, str_dup(supervisor_activity_of(sup)->saved));
    } else if (went_uncaught(s, sup)) {
        answer(
            s, sup, false,
            str_format("no process of %s catches %s, so it was not sent; check checkpoint.signal",
                       supervisor_run(sup)->id, signal_name(sup)));
    } else if (supervisor_phase_of(sup) != PHASE_RUN && supervisor_phase_of(sup) != PHASE_SETTLE) {
        answer(s, sup, false,
               str_format("the trainer of %s ended without saving", supervisor_run(sup)->id));
    } else if (clock_steady() >
               fmax(s->asked, supervisor_activity_of(sup)->checkpoint_grew) + patience) {
        answer(s, sup, false,
               str_format("%s got %s, but no checkpoint has come in %s; it may yet save later",
                          supervisor_run(sup)->id, signal_name(sup),
                          units_duration(patience).text));
    }
}

static void keep_period(saver *s, supervisor *sup, double period) {
    const run_attempt *attempt = run_state_open_attempt(supervisor_state(sup));
    if (!attempt || obstacle(sup) || attempt->number != s->attempt ||
        supervisor_save_is_pending(sup)) {
        s->attempt = attempt ? attempt->number : 0;
        s->period_began = clock_steady();
        return;
    }
    /* A trainer that is still starting has no handler yet, so wait for its first score. */
    if (!s->warned && !settings_saves_process(supervisor_resolved(sup)) &&
        supervisor_progress(sup)->loss_points > 0 && went_uncaught(s, sup)) {
        supervisor_note(sup, NOTE_WARNING,
                        "checkpoint.every has no effect while no process catches %s",
                        signal_name(sup));
        s->warned = true;
    }
    /* Signals in the middle of a save would keep a slow one from ever ending. */
    if (clock_steady() >=
        fmax(s->period_began, supervisor_activity_of(sup)->checkpoint_grew) + period)
        order(s, sup);
}

static void tick(void *self, supervisor *sup) {
    saver *s = self;
    opt_real period = settings_real(supervisor_resolved(sup), "checkpoint.every");
    if (s->waiting.count)
        follow_request(s, sup);
    if (period.known)
        keep_period(s, sup, period.value);
}

static void end(void *self, supervisor *sup) {
    saver *s = self;
    if (s->waiting.count)
        follow_request(s, sup);
    answer(s, sup, false, str_format("%s ended without saving", supervisor_run(sup)->id));
}

const duty duty_save = {
    .open = open_saver, .tick = tick, .request = take_request, .end = end, .close = close_saver};
