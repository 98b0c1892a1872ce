/* What the supervisor does about outages of the folders that the trainer needs: it lets the trainer
 * be, and neither settles an attempt nor prepares one until they are back. */
#include "run/volumes.h"
#include "base/str.h"
#include "base/units.h"
#include "os/clock.h"
#include "os/hang.h"
#include "os/outage.h"
#include "os/volume.h"
#include "supervisor/internal.h"

#include <math.h>

/* Seconds: between checks while the trainer runs; until one that has not returned is an outage; and
 * until an outage is worth a notification. */
enum { CHECK_INTERVAL = 5, CHECK_PATIENCE = 3, CALL_AFTER = 600 };
/* Folders that answer while some file keeps failing have a bad block, and will not get better. */
enum { MOST_DOUBTS = 100 };
/* Beyond so many folders, only one on a further volume is recorded. */
enum { MOST_FOLDERS = 6 };

void supervisor_rely_on(supervisor *sup, const char *dir) {
    const run_state *state = &sup->run.state;
    for (size_t i = 0; i < state->volume_count; i++)
        if (str_equal(state->volumes[i].dir, dir))
            return;
    AUTO_FREE char *volume = sup->volumes.why_away ? NULL : volume_of(dir);
    if (!volume || volume_is_permanent(volume))
        return;
    for (size_t i = 0; state->volume_count >= MOST_FOLDERS && i < state->volume_count; i++)
        if (str_equal(state->volumes[i].volume, volume))
            return;
    supervisor_record(sup, events_volume(dir, volume, proc_host_name()), false);
    outage_guard(dir, volume);
}

void volumes_record(supervisor *sup) {
    const char *const keys[] = {"trainer.dir", "checkpoint.dir"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        AUTO_FREE char *dir = settings_path(sup->resolved, keys[i]);
        if (dir)
            supervisor_rely_on(sup, dir);
    }
}

static void note_away(supervisor *sup, const char *why) {
    volume_watch *w = &sup->volumes;
    w->confirmed = false;
    w->due = fmin(w->due, clock_steady() + OWNERSHIP_RETRY_SECONDS);
    if (w->why_away)
        return;
    w->why_away = str_dup(why);
    w->away_since = clock_steady();
    w->has_called = false;
    supervisor_note(sup, NOTE_WARNING, "waiting: %s", why);
}

static void note_back(supervisor *sup, json_t *moved) {
    volume_watch *w = &sup->volumes;
    for (void *at = json_object_iter(moved); at; at = json_object_iter_next(moved, at)) {
        const char *volume = json_string_value(json_object_iter_value(at));
        supervisor_record(sup, events_volume(json_object_iter_key(at), volume, proc_host_name()),
                          false);
    }
    for (size_t i = 0; i < sup->run.state.volume_count; i++)
        outage_guard(sup->run.state.volumes[i].dir, sup->run.state.volumes[i].volume);
    if (!w->why_away)
        return;
    AUTO_FREE char *why = TAKE(w->why_away);
    AUTO_FREE char *text = str_format("waited %s, and goes on: %s",
                                      units_duration(clock_steady() - w->away_since).text, why);
    supervisor_record(sup, events_outage(text), false);
}

bool supervisor_accepts(supervisor *sup, const json_t *result, int *doubts) {
    AUTO_FREE char *why = jsonx_dup_text(result, "away");
    *doubts = why && jsonx_get_flag(result, "answers") ? *doubts + 1 : 0;
    if (!why || *doubts > MOST_DOUBTS)
        return true;
    /* A file that fails again and again is one outage. */
    if (*doubts <= 1)
        note_away(sup, why);
    return false;
}

static json_t *check_work(void *context) {
    const supervisor *sup = context;
    json_t *result = json_pack("{s{}}", "moved");
    errinfo why;
    if (!run_volumes_check(&sup->run, is_between_attempts(sup), json_object_get(result, "moved"),
                           &why))
        jsonx_set_text(result, "away", why.text);
    return result;
}

/* A trainer that waits for a file server must be found out before it is taken for stalled. */
static double check_interval(const supervisor *sup) {
    opt_real stall = settings_real(sup->resolved, "restart.stall");
    return stall.value > 0 ? fmin(stall.value / 4, CHECK_INTERVAL) : CHECK_INTERVAL;
}

static void collect_check(supervisor *sup) {
    volume_watch *w = &sup->volumes;
    AUTO_JSON *result = NULL;
    double waited = clock_steady() - w->began;
    if (!worker_collect(&w->check, &result)) {
        if (waited > check_interval(sup))
            sup->activity.last = clock_steady();
        if (waited > CHECK_PATIENCE)
            note_away(sup, RUN_VOLUMES_SILENT);
        return;
    }
    AUTO_FREE char *why = jsonx_dup_text(result, "away");
    w->due = clock_steady() + (result ? check_interval(sup) : OWNERSHIP_RETRY_SECONDS);
    w->confirmed = result && !why;
    if (why)
        note_away(sup, why);
    else if (result)
        note_back(sup, json_object_get(result, "moved"));
}

static void call_if_long(supervisor *sup) {
    volume_watch *w = &sup->volumes;
    if (w->has_called || clock_steady() - w->away_since < CALL_AFTER)
        return;
    w->has_called = true;
    supervisor_note(sup, NOTE_ATTENTION, "it has waited for %s: %s",
                    units_duration(CALL_AFTER).text, w->why_away);
}

static bool must_wait(const supervisor *sup) {
    if (sup->phase != PHASE_SETTLE)
        return sup->phase == PHASE_PREPARE;
    stop_motive motive = run_state_last_attempt(&sup->run.state)->motive;
    return !sup->volumes.is_given_up && motive != STOP_JOB_ENDING;
}

bool supervisor_lacks_folder(const supervisor *sup) {
    return sup->volumes.why_away != NULL;
}

bool supervisor_has_given_up(const supervisor *sup) {
    return supervisor_lacks_folder(sup) && !must_wait(sup) &&
           clock_steady() - sup->volumes.away_since > CHECK_PATIENCE;
}

bool volumes_tend(supervisor *sup) {
    volume_watch *w = &sup->volumes;
    if (w->checked_in != sup->phase) {
        worker_cancel(&w->check);
        w->checked_in = sup->phase;
        w->confirmed = false;
        w->is_given_up &= sup->phase == PHASE_RUN || sup->phase == PHASE_SETTLE;
        w->due = is_between_attempts(sup) ? 0 : w->due;
    }
    if (!sup->run.state.volume_count) {
        note_back(sup, NULL);
        return true;
    }
    if (worker_is_busy(&w->check))
        collect_check(sup);
    bool is_wanted = sup->phase == PHASE_RUN || w->why_away || hang_is_known() ||
                     (is_between_attempts(sup) && !w->confirmed);
    if (is_wanted && !worker_is_busy(&w->check) && clock_steady() >= w->due) {
        w->began = clock_steady();
        worker_start(&w->check, check_work, sup, NULL);
    }
    if (w->why_away) {
        sup->activity.last = clock_steady();
        call_if_long(sup);
    }
    return w->confirmed || !must_wait(sup);
}

void volumes_begin_turn(const supervisor *sup) {
    for (size_t i = 0; i < sup->run.state.volume_count; i++)
        if (!volume_is_local(sup->run.state.volumes[i].volume))
            hang_watch(sup->run.state.volumes[i].dir);
    hang_begin_turn();
}

void volumes_forget(supervisor *sup) {
    hang_forget();
    worker_cancel(&sup->volumes.check);
    mem_release(&sup->volumes.why_away);
}
