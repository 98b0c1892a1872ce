#include "control/hold.h"

#include "base/str.h"
#include "os/clock.h"
#include "run/events.h"
#include "run/ownership.h"
#include "snapshot/manifest.h"

#include <string.h>

enum { CLAIM_SECONDS = 90 };

digest_text hold_identity(const run *r) {
    AUTO_FREE char *text =
        str_format("%s %.6f %s", r->id, jsonx_get_real(r->manifest, "created").value,
                   jsonx_word(r->manifest, "host"));
    return snapshot_digest_of(text, strlen(text));
}

digest_text hold_version(const run *r) {
    AUTO_FREE char *text = str_format("%zu %.6f", r->state.attempt_count, r->state.ended.value);
    return snapshot_digest_of(text, strlen(text));
}

static bool is_unchanged(const run *r, const char *version, errinfo *err) {
    return (r->state.ended.known && str_equal(hold_version(r).hex, version)) ||
           error_fail(err, "%s has been resumed meanwhile", r->id);
}

static bool claim(ownership *o, run *r, const char *version, errinfo *err) {
    for (double deadline = clock_steady() + CLAIM_SECONDS; !o->number;) {
        int64_t latest = 0;
        proc_life life = run_owner_life(r, &latest, NULL);
        if (!is_unchanged(r, version, err) ||
            (life == PROC_GONE && !ownership_claim(o, r, latest, err)))
            return false;
        if (!o->number && clock_steady() > deadline)
            return error_fail(err, "the supervisor of %s does not let go of it", r->id);
        clock_sleep(o->number ? 0 : 0.02);
    }
    return true;
}

static bool may_record(const run *r, const json_t *event, errinfo *err) {
    return move_stage_parse(jsonx_word(event, "stage")) != MOVE_LEFT ||
           !run_state_is_held(&r->state) ||
           str_equal(r->state.move.key, jsonx_word(event, "key")) ||
           error_fail(err, "%s has been %s meanwhile", r->id, r->state.reason);
}

bool hold_record(run *r, const char *version, json_t *event, errinfo *err) {
    AUTO(ownership_free) ownership o = {0};
    AUTO_JSON *owned = event;
    if (!claim(&o, r, version, err))
        return false;
    bool recorded =
        may_record(r, owned, err) && (ownership_record(&o, TAKE(owned), true) ||
                                      error_system(err, "cannot write %s", o.events.path));
    if (recorded && o.summary.id) {
        summary_take_state(&o.summary, r);
        ownership_publish(&o, true);
    }
    ownership_release(&o);
    return recorded;
}

bool hold_check(run *r, bool force, errinfo *err) {
    if (!run_state_is_held(&r->state))
        return true;
    if (force)
        return hold_record(r, hold_version(r).hex,
                           events_move(MOVE_FREED, NULL, "freed by force", NULL), err);
    error_fail(err, "%s is not to be resumed here: %s", r->id, r->state.reason);
    return error_hint(err,
                      "If that move was cut short, the same `runner move` finishes it. If the "
                      "other host has lost the run for good, use `runner resume --force %s`.",
                      r->id);
}
