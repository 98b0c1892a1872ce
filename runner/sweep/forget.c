#include "sweep/forget.h"

#include "control/after.h"
#include "status/status.h"

bool sweep_forget(const char *id, forget_options options, strvec *warnings, errinfo *err) {
    AUTO_STRVEC members = {0};
    if (!status_list_trials(id, &members))
        return run_forget(id, options, warnings, err);
    strvec_add(&members, id);
    AUTO_SUMMARY_LIST all = status_of_these(&members);
    for (size_t i = all.count; i-- > 0;) {
        const run_summary *s = &all.items[i];
        if (!run_status_has_ended(s->status) && !(s->status == RUN_UNKNOWN && options.force))
            return error_fail(err, "%s is %s; `runner stop %s` ends it", s->id,
                              run_status_name(s->status), id);
        if (!after_check_removal(s->id, err))
            return false;
    }
    /* Newest first, so the sweep itself goes last and a failure leaves no trial without it. */
    for (size_t i = 0; i < all.count; i++) {
        if (!run_forget(all.items[i].id, options, warnings, err))
            return false;
    }
    return true;
}
