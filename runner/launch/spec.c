#include "launch/spec.h"

#include "base/str.h"
#include "launch/container.h"
#include "launch/container_script.h"
#include "launch/frameworks.h"
#include "launch/imaged.h"
#include "launch/memcap.h"
#include "launch/ranks.h"
#include "os/path.h"

#include <inttypes.h>
#include <string.h>

static const char *const launcher_names[] = {"single", "ranks", "mpi"};

/* Last, so that a runner installed in /usr/bin does not put that ahead of the user's Python. */
static void add_folder_to_path(strvec *env, const char *program) {
    const char *given = strvec_lookup(env, "PATH");
    const char *path = given ? given : getenv("PATH");
    AUTO_FREE char *own = path_parent(program);
    AUTO_STRVEC folders = {0};
    strvec_split(&folders, path ? path : "", ":");
    if (strvec_contains(&folders, own))
        return;
    AUTO_FREE char *longer = str_format("%s:%s", path ? path : "/usr/bin:/bin", own);
    strvec_assign(env, "PATH", longer);
}

static void add_own_programs_to_path(strvec *env) {
    AUTO_FREE char *self = path_self();
    AUTO_FREE char *trainer = path_bundled("runner-classifier");
    add_folder_to_path(env, self);
    if (trainer)
        add_folder_to_path(env, trainer);
}

/* An inherited value of runner's own variables would be another run's. */
static void assign_or_unset(strvec *env, const char *name, const char *value) {
    if (value)
        strvec_assign(env, name, value);
    else if (getenv(name))
        strvec_add(env, name);
}

static void build_environment(const settings *resolved, const settings_context *context,
                              attempt_spec *spec) {
    strvec *env = &spec->env;
    AUTO_FREE char *batch_size =
        spec->batch_size.known ? str_format("%" PRId64, spec->batch_size.value) : NULL;
    settings_environment(resolved, env);
    if (!getenv("PYTHONUNBUFFERED") && !strvec_lookup(env, "PYTHONUNBUFFERED"))
        strvec_assign(env, "PYTHONUNBUFFERED", "1");
    frameworks_translate(resolved, &spec->where.nodes[0], env, &spec->notes);
    add_own_programs_to_path(env);
    strvec_assign(env, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    strvec_assign(env, "RUNNER_RUN_ID", context->run_id);
    strvec_assign(env, "RUNNER_CONFIG", context->run_config);
    strvec_assign(env, "RUNNER_CHECKPOINT_DIR", spec->checkpoint_dir);
    assign_or_unset(env, "RUNNER_BATCH_SIZE", batch_size);
    assign_or_unset(env, "RUNNER_RESUME_FROM", context->checkpoint);
}

static void note_containers(attempt_spec *spec) {
    AUTO_FREE char *uuids = placement_uuids(&spec->where);
    const char *path = strvec_lookup(&spec->env, "PATH");
    bool involved = container_is_involved(&spec->argv, spec->dir, path ? path : getenv("PATH"));
    AUTO_STRVEC env = {0};
    AUTO_STRVEC names = {0};
    strvec_extend(&env, &spec->env);
    ranks_environment(spec, 0, 0, &env);
    for (size_t i = 0; i < env.count; i++)
        strvec_adopt(&names, str_ndup(env.items[i], strcspn(env.items[i], "=")));
    AUTO_FREE char *list = strvec_join(&names, " ");
    assign_or_unset(&spec->env, CONTAINER_VARIABLES, involved ? list : NULL);
    assign_or_unset(&spec->env, CONTAINER_UUIDS, involved ? uuids : NULL);
    AUTO_FREE char *attempt = str_format("%lld", (long long)spec->attempt);
    assign_or_unset(&spec->env, CONTAINER_ATTEMPT, involved ? attempt : NULL);
}

bool spec_build(const settings *resolved, const settings_context *context, const placement *where,
                attempt_spec *spec, errinfo *err) {
    const char *setup = settings_text(resolved, "trainer.setup");
    *spec = (attempt_spec){
        .attempt = context->attempt,
        .where = placement_copy(where),
        .dir = settings_path(resolved, "trainer.dir"),
        .setup = str_is_empty(setup) ? NULL : str_dup(setup),
        .terminal = settings_flag(resolved, "trainer.terminal"),
        .observe = settings_flag(resolved, "trainer.observe"),
        .ranks_per_node = 1,
        .stop_signal = (int)settings_integer(resolved, "trainer.stopSignal").value,
        .checkpoint_signal = (int)settings_integer(resolved, "checkpoint.signal").value,
        .saves_process = settings_saves_process(resolved),
        .grace = settings_real(resolved, "trainer.stopGrace").value,
        .checkpoint_dir = settings_path(resolved, "checkpoint.dir"),
        .checkpoint = str_dup(context->checkpoint),
        .batch_size = settings_integer(resolved, "training.persistence.batchSize"),
    };
    if (!settings_trainer_argv(resolved, &spec->argv, err))
        return false;
    if (!spec->argv.count)
        return error_usage(err, "trainer.command is empty; set it to the program that trains");
    build_environment(resolved, context, spec);
    if (!memcap_apply(resolved, context, &spec->where.nodes[0], &spec->env, err) ||
        !ranks_configure(resolved, context, spec, err))
        return false;
    note_containers(spec);
    return !spec->saves_process || imaged_apply(resolved, spec, err);
}

void spec_free(attempt_spec *spec) {
    placement_free(&spec->where);
    strvec_free(&spec->argv);
    strvec_free(&spec->env);
    strvec_free(&spec->notes);
    strvec_free(&spec->launcher_args);
    free(spec->dir);
    free(spec->setup);
    free(spec->checkpoint_dir);
    free(spec->checkpoint);
    *spec = (attempt_spec){0};
}

json_t *spec_to_json(const attempt_spec *spec) {
    json_t *stored = json_object();
    jsonx_set_int(stored, "attempt", spec->attempt);
    jsonx_set(stored, "nodes", placement_to_json(&spec->where));
    jsonx_set(stored, "argv", jsonx_texts(&spec->argv));
    jsonx_set(stored, "env", jsonx_texts(&spec->env));
    jsonx_set_text(stored, "dir", spec->dir);
    jsonx_set_text(stored, "setup", spec->setup);
    jsonx_set(stored, "terminal", json_boolean(spec->terminal));
    jsonx_set(stored, "observe", json_boolean(spec->observe));
    jsonx_set_text(stored, "launcher", launcher_names[spec->launcher]);
    jsonx_set(stored, "launcher_args", jsonx_texts(&spec->launcher_args));
    jsonx_set_int(stored, "ranks_per_node", (int64_t)spec->ranks_per_node);
    jsonx_set_int(stored, "stop_signal", spec->stop_signal);
    jsonx_set_int(stored, "checkpoint_signal", spec->checkpoint_signal);
    if (spec->saves_process)
        jsonx_set(stored, "saves_process", json_true());
    jsonx_set_real(stored, "grace", spec->grace);
    jsonx_set_text(stored, "checkpoint_dir", spec->checkpoint_dir);
    jsonx_set_text(stored, "checkpoint", spec->checkpoint);
    jsonx_set(stored, "batch_size", jsonx_int(spec->batch_size));
    return stored;
}

attempt_spec spec_from_json(const json_t *stored) {
    attempt_spec spec = {
        .attempt = jsonx_get_int(stored, "attempt").value,
        .where = placement_from_json(json_object_get(stored, "nodes")),
        .dir = jsonx_dup_text(stored, "dir"),
        .setup = jsonx_dup_text(stored, "setup"),
        .terminal = jsonx_get_flag(stored, "terminal"),
        .observe = jsonx_get_flag(stored, "observe"),
        .ranks_per_node = (size_t)jsonx_get_int(stored, "ranks_per_node").value,
        .stop_signal = (int)jsonx_get_int(stored, "stop_signal").value,
        .checkpoint_signal = (int)jsonx_get_int(stored, "checkpoint_signal").value,
        .saves_process = jsonx_get_flag(stored, "saves_process"),
        .grace = jsonx_get_real(stored, "grace").value,
        .checkpoint_dir = jsonx_dup_text(stored, "checkpoint_dir"),
        .checkpoint = jsonx_dup_text(stored, "checkpoint"),
        .batch_size = jsonx_get_int(stored, "batch_size"),
    };
    jsonx_get_texts(stored, "argv", &spec.argv);
    jsonx_get_texts(stored, "env", &spec.env);
    jsonx_get_texts(stored, "launcher_args", &spec.launcher_args);
    for (size_t i = 0; i < COUNT_OF(launcher_names); i++)
        if (str_equal(jsonx_word(stored, "launcher"), launcher_names[i]))
            spec.launcher = (launcher_kind)i;
    return spec;
}

size_t spec_ranks_per_keeper(const attempt_spec *spec) {
    return spec->launcher == LAUNCHER_MPI ? 1 : spec->ranks_per_node;
}

void spec_rank_environment(const attempt_spec *spec, size_t node, size_t local_rank, strvec *env) {
    strvec_extend(env, &spec->env);
    ranks_environment(spec, node, local_rank, env);
    placement_assign_mask(&spec->where.nodes[node], env);
}

char *spec_find_program(const attempt_spec *spec) {
    const char *path = strvec_lookup(&spec->env, "PATH");
    return path_find_program(spec->argv.items[0], path ? path : getenv("PATH"), spec->dir);
}
