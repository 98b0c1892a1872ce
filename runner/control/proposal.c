#include "control/proposal.h"

#include "base/str.h"
#include "base/units.h"
#include "catalog/catalog.h"
#include "control/resumable.h"
#include "os/path.h"
#include "status/find.h"
#include "status/status.h"

static void propose_resuming(starter *config, const run *r, const settings *s,
                             const catalog *saved) {
    const catalog_entry *latest = catalog_latest_own(saved);
    if (!latest) {
        starter_offer(config, "checkpoint.method", "process",
                      "It saved no checkpoint. If it cannot, runner can save the whole process.");
        return;
    }
    AUTO_FREE char *comment = str_format(
        "How the trainer is told to go on from a checkpoint; see `runner checkpoints %s`.", r->id);
    AUTO_FREE char *declared = run_declared_resume_args(r);
    if (!settings_can_resume(s))
        (declared ? starter_set : starter_offer)(config, "trainer.resumeArgs",
                                                 declared ? declared : USUAL_RESUME_ARGS, comment);
    AUTO_FREE char *count =
        str_format("It saved %zu checkpoints. This keeps the last three and the best.",
                   catalog_count_listed(saved));
    if (catalog_count_listed(saved) > 3)
        starter_offer(config, "checkpoint.keep", "3", count);
}

static void propose(starter *config, const run *r, const settings *s, const run_summary *seen) {
    AUTO_CATALOG saved = {0};
    catalog_read(r, &saved);
    starter_take_given(config, s);
    propose_resuming(config, r, s, &saved);
    if (seen->metric)
        starter_offer(config, "score.metric", seen->metric, "The score that ranks its runs.");
    if (seen->peak_gpu_bytes.value > 0) {
        AUTO_FREE char *peak = str_format("It used %s of its GPU. This lets others have the rest.",
                                          units_bytes(seen->peak_gpu_bytes.value).text);
        starter_offer(config, "gpu.memory", "auto", peak);
    }
}

char *proposal_from_last_run(starter *config) {
    AUTO_SUMMARY_LIST runs = status_of_runs(STATUS_ALL);
    AUTO_FREE char *here = path_absolute(".", NULL);
    for (const run_summary *seen = runs.items; seen != runs.items + runs.count; seen++) {
        AUTO_RUN r = {0};
        AUTO_SUMMARY chosen = {0};
        if (!seen->attempt.known ||
            !run_find_training(&r, seen->sweep ? seen->sweep : seen->id, NULL))
            continue;
        AUTO_SETTINGS *s = run_settings(&r, NULL);
        if (s && str_equal(settings_folder(s), here) && status_of_run(r.id, &chosen)) {
            propose(config, &r, s, &chosen);
            return str_dup(r.id);
        }
    }
    return NULL;
}
