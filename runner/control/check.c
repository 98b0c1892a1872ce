/* Everything that can be found wrong with a run before it exists. */
#include "base/str.h"
#include "catalog/existing.h"
#include "cluster/allocation.h"
#include "cluster/batch.h"
#include "control/after.h"
#include "control/code.h"
#include "control/create.h"
#include "control/exclusive.h"
#include "control/provenance.h"
#include "gpu/vendor.h"
#include "history/feed.h"
#include "launch/container_check.h"
#include "launch/mpi.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"
#include "run/labels.h"
#include "store/store.h"

#include <string.h>
#include <unistd.h>

void run_preview_free(run_preview *preview) {
    free(preview->id);
    free(preview->script);
    run_code_free(&preview->code);
    reserve_answer_free(&preview->gpus);
    spec_free(&preview->spec);
    *preview = (run_preview){0};
}

bool run_id_has_models(const void *written, const char *id) {
    AUTO_FREE char *folder = run_foresee_path(written, id, "checkpoint.dir");
    if (!folder || !file_exists(folder))
        return false;
    AUTO_FREE char *of_another = run_foresee_path(written, "another", "checkpoint.dir");
    return !str_equal(folder, of_another);
}

static bool explain_missing_program(const attempt_spec *spec, errinfo *err) {
    const char *name = spec->argv.items[0];
    AUTO_FREE char *path = path_absolute(name, spec->dir);
    if (file_is_dir(path))
        return error_usage(err, "trainer.command: %s is a folder, not a program", path);
    if (!file_exists(path) && strchr(name, '/'))
        return error_usage(err, "trainer.command: there is no program %s", path);
    if (!file_exists(path))
        return error_usage(
            err,
            "trainer.command: there is no program '%s' on the PATH\n  If a module or "
            "an environment provides it, load that in trainer.setup.",
            name);
    if (access(path, X_OK) == 0)
        return error_usage(err, "trainer.command: '%s' is not on the PATH; write ./%s", name, name);
    return error_usage(err,
                       "trainer.command: %s is not executable\n  Put its interpreter first, as in "
                       "`python train.py`, or use chmod +x.",
                       path);
}

static bool is_interpreter(const char *program) {
    static const char *const names[] = {"sh", "bash", "zsh", "Rscript", "julia", "perl", NULL};
    return str_starts_with(path_name(program), "python") ||
           str_is_one_of(path_name(program), names);
}

/* What the run's snapshot has may be gone from the project. */
static bool check_program(const settings *s, const attempt_spec *spec, errinfo *err) {
    AUTO_FREE char *program = spec_find_program(spec);
    AUTO_FREE char *named = path_absolute(spec->argv.items[0], spec->dir);
    if (!program)
        return (strchr(spec->argv.items[0], '/') && code_has_file(s, spec->dir, named)) ||
               explain_missing_program(spec, err);
    const char *script = spec->argv.items[1];
    if (!script || !is_interpreter(program) || !provenance_is_script_name(script))
        return true;
    AUTO_FREE char *path = path_absolute(script, spec->dir);
    return file_exists(path) || code_has_file(s, spec->dir, path) ||
           error_usage(err, "trainer.command: there is no script %s; paths start at trainer.dir",
                       path);
}

static bool check_scores(const settings *resolved, errinfo *err) {
    score_options options = feed_options(resolved);
    AUTO(score_reader_free) score_reader *reader = score_reader_new(&options, err);
    return reader != NULL;
}

static bool check_notify(const settings *resolved, const char *dir, strvec *warnings,
                         errinfo *err) {
    AUTO_STRVEC words = {0};
    if (!settings_words(resolved, "run.notify", &words, err))
        return false;
    AUTO_FREE char *program =
        words.count ? path_find_program(words.items[0], getenv("PATH"), dir) : NULL;
    if (words.count && !program)
        strvec_addf(warnings, "run.notify: there is no program '%s' here", words.items[0]);
    return true;
}

/* No message repeats the URL, which is a secret. */
static bool check_webhook(const settings *resolved, strvec *warnings, errinfo *err) {
    const char *url = settings_text(resolved, "run.webhook");
    AUTO_FREE char *curl = url ? path_find_program("curl", getenv("PATH"), NULL) : NULL;
    if (url && !curl)
        strvec_add(warnings, "run.webhook needs curl, which is not on the PATH here");
    return !url || str_starts_with(url, "https://") || str_starts_with(url, "http://") ||
           error_usage(err, "run.webhook must start with https:// or http://");
}

/* With checkpoint.existing = resume, even the first attempt continues from a checkpoint. */
static bool check_existing(const settings *s, const settings *resolved, settings_context context,
                           run_preview *preview, errinfo *err) {
    AUTO_FREE char *checkpoint = NULL;
    if (!store_has_run(preview->id) && !ckpt_check_existing(resolved, &checkpoint, err))
        return false;
    if (!checkpoint)
        return true;
    context.checkpoint = checkpoint;
    AUTO_SETTINGS *resuming = settings_resolve(s, &context, err);
    spec_free(&preview->spec);
    return resuming && spec_build(resuming, &context, &preview->gpus.where, &preview->spec, err);
}

static void warn_of_own_masks(const attempt_spec *spec, strvec *warnings) {
    const gpu_vendor *vendor = gpu_vendor_of(spec->where.nodes[0].vendor);
    for (const char *const *name = vendor->mask_variables; *name; name++)
        if (strvec_lookup(&spec->env, *name))
            strvec_addf(
                warnings,
                "env.%s is replaced by the GPUs that the run gets; choose them with gpu.devices",
                *name);
}

static bool check_attempt(const settings *s, bool before_build, run_preview *preview,
                          strvec *warnings, errinfo *err) {
    AUTO_FREE char *dir = store_run_dir(preview->id);
    AUTO_FREE char *config_path = NULL;
    placement where = preview->gpus.where;
    settings_context context =
        run_context(preview->id, dir, 1, (int64_t)placement_gpu_total(&where), &config_path);
    AUTO_FREE char *uuids = placement_uuids(&where);
    context.gpu_uuids = uuids;
    AUTO_SETTINGS *resolved = settings_resolve(s, &context, err);
    attempt_spec *spec = &preview->spec;
    if (!resolved || !spec_build(resolved, &context, &where, spec, err))
        return false;
    bool may_appear = before_build && !str_is_empty(settings_text(s, "trainer.build"));
    if (!may_appear && !file_is_dir(spec->dir))
        return error_usage(err, "trainer.dir: there is no folder %s", spec->dir);
    if (file_exists(spec->checkpoint_dir) && !file_is_dir(spec->checkpoint_dir))
        return error_usage(err, "checkpoint.dir: %s is not a folder", spec->checkpoint_dir);
    if (settings_is_given(resolved, "trainer.ranks") &&
        settings_is(resolved, "trainer.launcher", "single"))
        strvec_add(warnings, "trainer.ranks does nothing unless trainer.launcher is ranks or mpi");
    warn_of_own_masks(spec, warnings);
    if (batch_is_wanted(s) &&
        !(preview->script = batch_preview_script(s, resolved, preview->id, warnings, err)))
        return false;
    /* What is in the way now, the runs that it waits for may have cleared by then. */
    bool starts_later = settings_text(s, AFTER_KEY);
    return (may_appear || spec->setup ||
            (check_program(s, spec, err) && mpi_check(spec, preview->script != NULL, err))) &&
           (may_appear || container_check(spec, !preview->script, warnings, err)) &&
           check_scores(resolved, err) && check_notify(resolved, spec->dir, warnings, err) &&
           check_webhook(resolved, warnings, err) && labels_apply(resolved, NULL, err) &&
           (starts_later || (exclusive_check(preview->id, clock_now(), resolved, err) &&
                             check_existing(s, resolved, context, preview, err)));
}

bool run_check_as(const char *id, const settings *given, bool before_build, run_preview *preview,
                  strvec *warnings, errinfo *err) {
    AUTO_SETTINGS *s = settings_copy(given);
    *preview = (run_preview){0};
    if (!settings_review(s, warnings, err) || !after_pin(s, err) ||
        (settings_text(s, AFTER_KEY) &&
         !settings_assign(s, "gpu.whenBusy", "wait", SETTINGS_SWEEP, err)))
        return false;
    preview->id =
        id ? str_dup(id) : store_peek_id(settings_text(s, "run.name"), run_id_has_models, s);
    if (batch_is_wanted(s) || batch_node_count(s) > 1)
        return allocation_preview(s, &preview->gpus.where, err) &&
               check_attempt(s, before_build, preview, warnings, err);
    errinfo no_gpus;
    if (reserve_preview(s, &preview->gpus, &no_gpus))
        return check_attempt(s, before_build, preview, warnings, err);
    /* A mistake in the config is worth knowing of first, on a machine without GPUs too. */
    reserve_answer_free(&preview->gpus);
    placement_add_node(&preview->gpus.where, proc_host_name());
    if (check_attempt(s, before_build, preview, warnings, err) && err)
        *err = no_gpus;
    return false;
}

bool run_check(const settings *s, bool before_build, run_preview *preview, strvec *warnings,
               errinfo *err) {
    return run_check_as(NULL, s, before_build, preview, warnings, err);
}

bool run_preview_code(const settings *s, run_preview *preview, errinfo *err) {
    if (!settings_flag(s, "code.freeze"))
        return true;
    return settings_text(s, CODE_KEY) ? code_load(s, preview->spec.dir, &preview->code, err)
                                      : code_survey(s, &preview->spec, &preview->code, err);
}

bool run_check_again(const run *r, const settings *s, strvec *warnings, errinfo *err) {
    AUTO(run_preview_free) run_preview preview = {.id = str_dup(r->id)};
    if (!batch_is_wanted(s) && batch_node_count(s) == 1)
        preview.gpus.where = placement_copy(&r->state.where);
    else if (!allocation_preview(s, &preview.gpus.where, err))
        return false;
    if (!preview.gpus.where.node_count)
        placement_add_node(&preview.gpus.where, proc_host_name());
    return check_attempt(s, false, &preview, warnings, err);
}
