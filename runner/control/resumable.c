#include "control/resumable.h"

#include "catalog/survey.h"
#include "os/file.h"
#include "os/path.h"
#include "text/regex.h"

#include <string.h>

#define VARIABLE "RUNNER_RESUME_FROM"
enum { SCRIPT_LIMIT = 16 << 20, COMMAND_LIMIT = 64 << 20 };

/* Appends the command's words, and each program or script that it names. */
static void read_command(const run *r, buffer *text) {
    AUTO_SPEC spec = {0};
    if (!run_read_spec(r->dir, run_state_last_attempt(&r->state)->number, &spec, NULL))
        return;
    for (size_t i = 0; i < spec.argv.count; i++) {
        AUTO_FREE char *path =
            i ? path_absolute(spec.argv.items[i], spec.dir) : spec_find_program(&spec);
        struct stat info;
        buffer_add_text(text, spec.argv.items[i]);
        if (path && stat(path, &info) == 0 && S_ISREG(info.st_mode) && text->length < COMMAND_LIMIT)
            file_read(path, SCRIPT_LIMIT, text, NULL);
    }
}

static bool reads_variable(const run *r) {
    AUTO_BUFFER text = {0};
    read_command(r, &text);
    return memmem(buffer_text(&text), text.length, VARIABLE, strlen(VARIABLE));
}

char *run_declared_resume_args(const run *r) {
    AUTO_BUFFER text = {0};
    read_command(r, &text);
    AUTO_REGEX *declaration = regex_new(
        "(?:add_argument|option)\\([^()]{0,40}?['\"](?<name>--resume(?:[-_]from)?"
        "(?:[-_](?:checkpoint|ckpt|path))?)['\"](?<switch>[^()]{0,200}?(?:store_true|is_flag))?",
        NULL);
    if (!regex_matches(declaration, buffer_text(&text), text.length))
        return NULL;
    regex_span name = regex_named_group(declaration, 0);
    return str_format("%.*s%s", (int)name.length, name.text,
                      regex_named_group(declaration, 1).text ? "" : " ${run.checkpoint}");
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
    AUTO_FREE char *declared = run_declared_resume_args(r);
    error_append(err, "Say how it resumes: runner resume %s 'trainer.resumeArgs=%s'", r->id,
                 declared ? declared : USUAL_RESUME_ARGS);
    return error_hint(err, "If it finds its checkpoint itself or reads " VARIABLE
                           ", add restart.max=3 instead.");
}
