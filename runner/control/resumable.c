#include "control/resumable.h"

#include "catalog/survey.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>

#define VARIABLE "RUNNER_RESUME_FROM"
enum { SCRIPT_LIMIT = 16 << 20 };

/* Whether the command, or a program or script that it names, mentions the variable. */
static bool reads_variable(const run *r) {
    AUTO_SPEC spec = {0};
    if (!run_read_spec(r->dir, run_state_last_attempt(&r->state)->number, &spec, NULL))
        return false;
    for (size_t i = 0; i < spec.argv.count; i++) {
        AUTO_FREE char *path =
            i ? path_absolute(spec.argv.items[i], spec.dir) : spec_find_program(&spec);
        AUTO_BUFFER text = {0};
        struct stat info;
        buffer_add_text(&text, spec.argv.items[i]);
        if (path && stat(path, &info) == 0 && S_ISREG(info.st_mode))
            file_read(path, SCRIPT_LIMIT, &text, NULL);
        if (memmem(buffer_text(&text), text.length, VARIABLE, strlen(VARIABLE)))
            return true;
    }
    return false;
}

bool run_is_told_to_resume(const run *r, const settings *s, const catalog *saved) {
    return settings_can_resume(s) || saved->has_resumed || reads_variable(r);
}

bool run_check_way_to_resume(run *r, const settings *s, const strvec *assignments, errinfo *err) {
    if (!r->state.attempt_count || settings_can_resume(s) || settings_is_given(s, "restart.max") ||
        strvec_lookup(assignments, "trainer.command"))
        return true;
    AUTO_CATALOG saved = {0};
    catalog_read_current(r, &saved, NULL);
    const catalog_entry *latest = catalog_latest_own(&saved);
    if (!latest || run_is_told_to_resume(r, s, &saved))
        return true;
    AUTO_FREE char *shown = path_for_display(latest->path);
    error_usage(err,
                "nothing tells the trainer of %s to load %s, so it would start afresh and write "
                "over its checkpoints",
                r->id, shown);
    error_append(
        err, "Say how it resumes: runner resume %s 'trainer.resumeArgs=--resume ${run.checkpoint}'",
        r->id);
    return error_hint(err, "If it finds its checkpoint itself or reads " VARIABLE
                           ", add restart.max=3 instead.");
}
