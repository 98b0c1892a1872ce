/* From the settings as written to those of one attempt. */
#include "config/model.h"

#include "base/str.h"

#include <inttypes.h>

/* Values that placing the run relied on stay as they were then. */
static bool is_needed_early(const setting *item) {
    return item->spec && item->spec->flags & KEY_FIXED && item->spec->type != KEY_COMMAND &&
           !model_is_deferred(item);
}

static void supply(settings *s, const settings_context *context) {
    AUTO_FREE char *attempt = str_format("%" PRId64, context->attempt);
    AUTO_FREE char *gpu_count = str_format("%" PRId64, context->gpu_count);
    const char *const values[][2] = {
        {"run.id", context->run_id},
        {"run.dir", context->run_dir},
        {"run.config", context->run_config},
        {"run.attempt", attempt},
        {"run.gpuCount", gpu_count},
        {"run.gpuUuids", context->gpu_uuids ? context->gpu_uuids : "GPU-granted"},
        {"run.checkpoint", context->checkpoint},
        {"after.best", context->after_best ? context->after_best : "${after.best}"},
        {"after.checkpoint",
         context->after_checkpoint ? context->after_checkpoint : "${after.checkpoint}"},
        {"training.sli", context->gpu_count > 1 ? "true" : "false"},
    };
    s->supplied = json_object();
    for (size_t i = 0; i < COUNT_OF(values); i++)
        jsonx_set_text(s->supplied, values[i][0], values[i][1] ? values[i][1] : "");
}

static void apply_branch(settings *resolved, const settings *s, key_condition condition) {
    for (size_t i = 0; i < s->count; i++) {
        const setting *item = &s->items[i];
        const char *target = str_after(item->key, keys_when_prefixes[condition]);
        if (!target)
            continue;
        setting *added = model_add(resolved, target, item->written, item->origin,
                                   item->layer > LAYER_BRANCH ? item->layer : LAYER_BRANCH);
        model_surround(added, item->before, item->after);
    }
}

static settings *resolve(const settings *s, const settings_context *context, fill_mode mode,
                         errinfo *err) {
    AUTO_SETTINGS *resolved = model_new(s->folder);
    json_object_update(resolved->variables, s->variables);
    resolved->override_layer = s->override_layer;
    resolved->had_resume_branch = model_has_prefix(s, keys_when_prefixes[WHEN_RESUME]);
    supply(resolved, context);
    for (size_t i = 0; i < s->count; i++) {
        const setting *item = &s->items[i];
        if (!keys_branch_target(item->key))
            model_add_copy(resolved, item, is_needed_early(item) && item->state == SETTING_FILLED);
    }
    apply_branch(resolved, s, context->gpu_count > 1 ? WHEN_SLI : WHEN_SINGLE);
    if (context->checkpoint)
        apply_branch(resolved, s, WHEN_RESUME);
    model_settle(resolved);
    if (!fill_settings(resolved, mode, err))
        return NULL;
    str_replace(&model_find(resolved, "training.sli")->value,
                jsonx_word(resolved->supplied, "training.sli"));
    return TAKE(resolved);
}

settings *settings_resolve(const settings *s, const settings_context *context, errinfo *err) {
    return resolve(s, context, FILL_ATTEMPT, err);
}

static bool probe(const settings *s, int64_t gpu_count, const char *checkpoint, errinfo *err) {
    settings_context context = {"run-1", "/run-1",  "/run-1/config",
                                1,       gpu_count, .checkpoint = checkpoint};
    AUTO_SETTINGS *resolved = resolve(s, &context, FILL_PROBE, err);
    for (size_t i = 0; resolved && i < s->count; i++) {
        const setting *item = &s->items[i];
        if (is_needed_early(item) && item->state == SETTING_OPEN &&
            model_find(resolved, item->key)->state == SETTING_FILLED) {
            error_record(err, ERROR_USAGE, 0,
                         "it is needed to place the run, so it cannot use a placeholder that is "
                         "known only afterwards");
            return model_blame(item, err);
        }
    }
    return resolved;
}

static bool may_get_several_gpus(const settings *s) {
    opt_int count = settings_integer(s, "gpu.count");
    return !count.known || count.value > 1 || settings_integer(s, "cluster.nodes").value > 1;
}

bool resolve_check(settings *s, errinfo *err) {
    for (size_t i = 0; i < s->count; i++)
        s->items[i].state = SETTING_FRESH;
    if (!fill_settings(s, FILL_WRITTEN, err))
        return false;
    /* A branch that cannot be taken and has no keys need not define what the other one does. */
    bool several = may_get_several_gpus(s) || model_has_prefix(s, keys_when_prefixes[WHEN_SLI]);
    bool resumes = settings_can_resume(s);
    for (int64_t gpus = 1; gpus <= (several ? 2 : 1); gpus++) {
        if (!probe(s, gpus, NULL, err) || (resumes && !probe(s, gpus, "/checkpoint", err)))
            return false;
    }
    return true;
}
