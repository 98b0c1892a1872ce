/* A survey for commands that report on a run which has no supervisor. */
#include "catalog/survey.h"
#include "os/clock.h"
#include "run/volumes.h"

#define SURVEY_SECONDS 0.5

typedef struct {
    const survey_request *asked;
    catalog *catalog;
} survey_task;

static json_t *survey(void *context) {
    const survey_task *task = context;
    return ckpt_survey(task->asked, task->catalog);
}

bool catalog_read_current(run *r, catalog *c, errinfo *err) {
    catalog_read(r, c);
    if (c->folders.count == 0 ||
        (!run_status_has_ended(r->state.status) && run_owner_life(r, NULL, NULL) != PROC_GONE))
        return true;
    AUTO_SETTINGS *resolved = run_resolved_settings(r, err);
    if (!resolved)
        return false;
    const run_attempt *last = run_state_last_attempt(&r->state);
    AUTO_REPORT report = {0};
    AUTO_OBSERVATION seen = {0};
    survey_request asked = {r,
                            resolved,
                            SURVEY_LATER,
                            &report,
                            &seen,
                            .thorough = true,
                            .watched_since = clock_now(),
                            .surveyed = clock_now()};
    if (last && !last->decided) {
        attempt_report_refresh(&report, r->dir, last);
        bool is_over = last->ended.known || attempt_life(&report) == PROC_GONE;
        asked.moment = is_over ? SURVEY_AT_END : SURVEY_DURING;
        catalog_observe(r, last->number, &seen);
    }
    asked.deadline = clock_steady() + SURVEY_SECONDS;
    AUTO_JSON *result = run_volumes_visit(r, survey, &(survey_task){&asked, c});
    AUTO_FREE char *away = jsonx_dup_text(result, "away");
    if (away) {
        catalog_free(c);
        catalog_read(r, c);
        return error_fail(err, "%s", away);
    }
    AUTO_FREE char *error = jsonx_dup_text(result, "error");
    const json_t *entries = json_object_get(result, "entries");
    for (size_t i = 0; i < json_array_size(entries); i++)
        catalog_apply(c, json_array_get(entries, i));
    catalog_sort(c);
    return !error || error_fail(err, "%s", error);
}
