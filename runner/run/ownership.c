#include "run/ownership.h"

#include "base/units.h"
#include "os/clock.h"
#include "os/outage.h"
#include "os/signals.h"
#include "os/volume.h"
#include "run/events.h"
#include "store/index.h"
#include "store/store.h"

#include <signal.h>

static void beat_if_due(ownership *o, const run *r) {
    if (clock_steady() < o->beat_due)
        return;
    o->beat_due = clock_steady() + HEARTBEAT_SECONDS;
    owner_beat(r->dir);
}

bool ownership_claim(ownership *o, run *r, int64_t latest, errinfo *err) {
    errinfo refusal;
    /* Before the claim, which a host of the same name would else take for its own last boot's. */
    beat_if_due(o, r);
    if (!owner_claim(r->dir, latest + 1, &refusal))
        return refusal.system == EEXIST || error_fail(err, "%s", refusal.text);
    AUTO_FREE char *path = owner_journal_path(r->dir, "events", latest + 1);
    if (!journal_create(&o->events, path, err))
        return false;
    o->run = r;
    o->number = latest + 1;
    summary_load(r->dir, &o->summary);
    return true;
}

bool ownership_record(ownership *o, json_t *event, bool sync) {
    run_state_apply(&o->run->state, event);
    bool written = journal_append(&o->events, event, sync, NULL);
    json_decref(event);
    return written;
}

void ownership_flush(ownership *o) {
    if (o->events.pending.length)
        journal_flush(&o->events, true, NULL);
}

static bool answers(ownership *o, errinfo *why) {
    return volume_probe(o->run->dir, store_volume(), why) &&
           (!o->events.pending.length || journal_flush(&o->events, true, why) ||
            !outage_is_cause(errno));
}

static void catch_up(ownership *o) {
    o->back_at = clock_steady();
    o->beat_due = 0;
    buffer_free(&o->summary_written);
    AUTO_FREE char *text = str_format("waited %s, and has caught up: %s",
                                      units_duration(o->back_at - o->away_since).text, o->why_away);
    mem_release(&o->why_away);
    if (!o->run->state.released)
        ownership_record(o, events_outage(text), false);
    if (run_status_has_ended(o->run->state.status))
        index_remove(INDEX_ACTIVE, o->run->id);
}

bool ownership_is_away(ownership *o) {
    if (!o->why_away && ownership_is_sure(o))
        return false;
    errinfo why;
    bool is_away = !answers(o, &why);
    o->failures = outage_count();
    if (is_away && !o->why_away) {
        o->why_away = str_dup(why.text);
        o->away_since = clock_steady();
    } else if (!is_away && o->why_away) {
        catch_up(o);
    }
    return is_away;
}

bool ownership_is_sure(const ownership *o) {
    return o->failures == outage_count();
}

size_t ownership_serve(ownership *o, request_handler handle, void *context) {
    AUTO_STRVEC names = {0};
    size_t taken = 0;
    request_list(o->run->dir, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        AUTO(request_free) request asked = {0};
        if (strvec_contains(&o->served, name) || !request_read(o->run->dir, name, &asked) ||
            !handle(context, &asked))
            continue;
        if (!request_remove(o->run->dir, name))
            strvec_add(&o->served, name);
        taken++;
    }
    return taken;
}

void ownership_publish(ownership *o, bool durable) {
    beat_if_due(o, o->run);
    summary_publish(o->run->dir, &o->summary, &o->summary_written, durable);
}

void ownership_end(ownership *o, run_status status, const char *failure, const char *reason) {
    index_add(INDEX_ENDED, o->run->id, NULL);
    if (ownership_record(o, events_ended(status, failure, reason), true))
        index_remove(INDEX_ACTIVE, o->run->id);
}

void ownership_release(ownership *o) {
    ownership_record(o, events_released(), !volume_is_local(store_volume()));
    while (ownership_is_away(o) && !signals_is_pending(SIGTERM))
        clock_sleep(OWNERSHIP_RETRY_SECONDS);
    journal_close(&o->events);
}

void ownership_free(ownership *o) {
    journal_close(&o->events);
    summary_free(&o->summary);
    buffer_free(&o->summary_written);
    strvec_free(&o->served);
    free(o->why_away);
}
