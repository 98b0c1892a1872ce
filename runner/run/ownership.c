#include "run/ownership.h"

#include "run/events.h"
#include "store/index.h"

bool ownership_claim(ownership *o, run *r, int64_t latest, errinfo *err) {
    errinfo refusal;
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
    summary_publish(o->run->dir, &o->summary, &o->summary_written, durable);
}

void ownership_end(ownership *o, run_status status, const char *failure, const char *reason) {
    index_add(INDEX_ENDED, o->run->id, NULL);
    if (ownership_record(o, events_ended(status, failure, reason), true))
        index_remove(INDEX_ACTIVE, o->run->id);
}

void ownership_release(ownership *o) {
    ownership_record(o, events_released(), false);
    journal_close(&o->events);
}

void ownership_free(ownership *o) {
    journal_close(&o->events);
    summary_free(&o->summary);
    buffer_free(&o->summary_written);
    strvec_free(&o->served);
}
