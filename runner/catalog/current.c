#include "catalog/survey.h"
#include "os/clock.h"

#define LOOK_SECONDS 0.5

bool catalog_read_current(run *r, catalog *c, errinfo *err) {
    const run_attempt *open = run_state_open_attempt(&r->state);
    catalog_read(r, c);
    if (c->folders.count == 0 ||
        (!run_status_has_ended(r->state.status) && run_owner_life(r, NULL, NULL) != PROC_GONE))
        return true;
    AUTO_SETTINGS *resolved = run_resolved_settings(r, err);
    if (!resolved)
        return false;
    AUTO_REPORT report = {0};
    survey_request asked = {
        r, resolved, SURVEY_LATER, &report, .watched_since = clock_now(), .surveyed = clock_now()};
    if (open) {
        attempt_report_refresh(&report, r->dir, open);
        asked.moment = attempt_life(&report) == PROC_GONE ? SURVEY_AT_END : SURVEY_DURING;
    }
    asked.deadline = clock_steady() + LOOK_SECONDS;
    AUTO_JSON *result = ckpt_survey(&asked, c);
    AUTO_FREE char *error = jsonx_dup_text(result, "error");
    const json_t *entries = json_object_get(result, "entries");
    for (size_t i = 0; i < json_array_size(entries); i++)
        catalog_apply(c, json_array_get(entries, i));
    catalog_sort(c);
    return !error || error_fail(err, "%s", error);
}
