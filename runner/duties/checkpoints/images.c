/* An image that was not restored on trial may not come back, so an earlier one stands by. */
#include "base/str.h"
#include "checkpoint/names.h"
#include "duties/checkpoints/ckpt.h"
#include "image/image.h"

static bool is_proved(const ckpt_duty *d, const catalog_entry *image) {
    const run_state *state = supervisor_state(d->sup);
    for (const run_attempt *a = state->attempts; a < state->attempts + state->attempt_count; a++)
        if (a->number > image->attempt && str_equal(a->resumed_from, image->path))
            return true;
    return !str_equal(image->format, CHECKPOINT_IMAGE_UNTRIED);
}

const catalog_entry *ckpt_spare_image(const ckpt_duty *d) {
    const catalog_entry *latest = catalog_latest(&d->catalog), *before = NULL;
    if (!latest || !latest->is_image || is_proved(d, latest))
        return NULL;
    for (const catalog_entry *e = latest; e > d->catalog.entries;) {
        if (!(--e)->is_image || !catalog_is_usable(e))
            continue;
        if (is_proved(d, e))
            return e;
        before = before ? before : e;
    }
    return before;
}

bool ckpt_restore_has_failed(const ckpt_duty *d) {
    const run_attempt *last = run_state_last_attempt(supervisor_state(d->sup));
    return last && last->unstarted && image_is_blamed(last->evidence);
}

void ckpt_reject_failed_image(ckpt_duty *d) {
    const catalog_entry *latest = catalog_latest(&d->catalog);
    if (!ckpt_restore_has_failed(d) || !ckpt_spare_image(d) ||
        latest->serial != d->catalog.resumed_serial)
        return;
    supervisor_note(d->sup, NOTE_ATTENTION,
                    "%s, which could not be tried, does not come back, so an earlier image is used",
                    latest->name);
    ckpt_record_health(d, latest, HEALTH_REJECTED, "CRIU could not restore it");
    ckpt_record_latest(d);
}
