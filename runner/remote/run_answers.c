/* What another machine needs to know of a run to start it again. */
#include "control/code.h"
#include "control/difference.h"
#include "control/rerun.h"
#include "remote/project.h"
#include "remote/questions.h"
#include "status/find.h"
#include "status/status.h"

/* {run, side} -> {id, is_sweep, has_ended, has_image, settings, code}, with the settings that
 * `rerun` would take, and if asked for, the run's "side" of a `diff`. */
bool answer_run_describe(const question *q, message *answer, errinfo *err) {
    AUTO_FREE char *word = jsonx_dup_text(q->fields, "run");
    AUTO_RUN r = {0};
    AUTO_SUMMARY summary = {0};
    AUTO_STRVEC none = {0};
    AUTO_STRVEC unwanted = {0};
    if (!run_find(&r, word, err) || !status_in_full(&r, &summary, err))
        return false;
    rerun_changes changes = {.assignments = &none, .command = &none, .dry_run = true};
    AUTO_SETTINGS *s = rerun_settings(&r, &changes, &unwanted, err);
    bool wants_side = jsonx_get_flag(q->fields, "side");
    json_t *side = s && wants_side ? difference_side_of(&r, err) : NULL;
    if (!s || (wants_side && !side))
        return false;
    jsonx_set(answer->fields, "side", side ? side : json_null());
    json_t *code = project_of_run(&r, s);
    jsonx_set_text(answer->fields, "id", r.id);
    jsonx_set(answer->fields, "is_sweep", json_boolean(run_is_sweep(&r)));
    jsonx_set(answer->fields, "has_ended", json_boolean(run_status_has_ended(summary.status)));
    jsonx_set(answer->fields, "has_image", json_boolean(code_is_in_image(&r)));
    jsonx_set(answer->fields, "settings", settings_to_json(s));
    jsonx_set(answer->fields, "code", code ? code : json_null());
    return true;
}
