#include "sweep/create.h"

#include "base/str.h"
#include "store/store.h"
#include "sweep/suggest.h"

#include <inttypes.h>
#include <string.h>

static settings *trial_settings(const settings *s, const char *sweep_id, const strvec *values,
                                errinfo *err) {
    AUTO_SETTINGS *trial = settings_copy(s);
    bool ok = run_assign_all(trial, values, SETTINGS_SWEEP, err) &&
              settings_assign(trial, "run.name", sweep_id, SETTINGS_SWEEP, err);
    return ok ? TAKE(trial) : NULL;
}

static settings *first_trial(const settings *s, const sweep_space *space, errinfo *err) {
    AUTO_FREE char *id = store_peek_id(settings_text(s, "run.name"), NULL, NULL);
    AUTO_PLAN plan = sweep_plan_ahead(space, 1);
    return trial_settings(s, id, &plan.trials[0], err);
}

/* Whether the first two trials would have the same path. */
static bool is_shared(const settings *s, const sweep_space *space, const char *key) {
    char *paths[2] = {0};
    AUTO_PLAN plan = sweep_plan_ahead(space, COUNT_OF(paths));
    for (size_t i = 0; i < plan.count; i++) {
        AUTO_SETTINGS *trial = trial_settings(s, "sweep", &plan.trials[i], NULL);
        paths[i] = trial ? run_foresee_path(trial, i ? "sweep-2" : "sweep-1", key) : NULL;
    }
    bool shared = paths[0] && str_equal(paths[0], paths[1]);
    free(paths[0]);
    free(paths[1]);
    return shared;
}

bool sweep_shares_files(const settings *s, const sweep_space *space) {
    return is_shared(s, space, "checkpoint.dir") || is_shared(s, space, "trainer.configFile");
}

static bool check_axis(const settings *s, const sweep_axis *axis, errinfo *err) {
    AUTO_SETTINGS *trial = settings_copy(s);
    for (size_t i = 0; i < axis->values.count; i++) {
        if (!settings_assign(trial, axis->key, axis->values.items[i], SETTINGS_SWEEP, err))
            return error_wrap(err, "%s", axis->origin);
    }
    return true;
}

bool sweep_check(const settings *s, const sweep_space *space, bool before_build, run_preview *first,
                 strvec *warnings, errinfo *err) {
    if (!settings_review(s, warnings, err))
        return false;
    for (size_t i = 0; i < space->axis_count; i++) {
        if (!check_axis(s, &space->axes[i], err))
            return false;
    }
    if (!settings_is(s, "checkpoint.existing", "archive") && is_shared(s, space, "checkpoint.dir"))
        return error_usage(err, "every trial would save into the same checkpoint.dir; put "
                                "${run.id} in it, or set checkpoint.existing = archive");
    if (sweep_shares_files(s, space))
        strvec_add(warnings, "the trials share a checkpoint.dir or trainer.configFile, so they "
                             "run one at a time");
    if (settings_integer(s, "sweep.trials").value > space->trials)
        strvec_addf(warnings,
                    "sweep.trials is more than the %" PRId64 " combinations that there "
                    "are; each is tried once",
                    space->trials);
    AUTO_SETTINGS *trial = first_trial(s, space, err);
    /* The review above has said all that the trial's own would. */
    AUTO_STRVEC repeated = {0};
    return trial && run_check(trial, before_build, first, &repeated, err);
}

char *sweep_create_trial(const settings *s, const char *sweep_id, int64_t point,
                         const strvec *values, errinfo *err) {
    AUTO_SETTINGS *trial = trial_settings(s, sweep_id, values, err);
    AUTO(run_preview_free) run_preview preview = {0};
    AUTO_STRVEC warnings = {0};
    /* What makes the GPUs busy now is the sweep itself. */
    if (!trial || !settings_assign(trial, "gpu.whenBusy", "wait", SETTINGS_SWEEP, err) ||
        !run_check(trial, false, &preview, &warnings, err))
        return NULL;
    AUTO_JSON *extra = json_object();
    jsonx_set_text(extra, "sweep", sweep_id);
    jsonx_set_int(extra, "point", point);
    jsonx_set(extra, "values", jsonx_texts(values));
    return run_create(trial, &preview, extra, err);
}

bool sweep_check_changes(const strvec *assignments, errinfo *err) {
    static const char *const fixed[] = {"sweep.vary.",   "sweep.seed=",    "sweep.halving=",
                                        "sweep.method=", "sweep.average=", "score."};
    for (size_t i = 0; i < assignments->count; i++) {
        for (size_t j = 0; j < COUNT_OF(fixed); j++) {
            if (str_starts_with(assignments->items[i], fixed[j]))
                return error_usage(err, "%s would change what the sweep compares; start a new one",
                                   assignments->items[i]);
        }
    }
    return true;
}
