#include "launch/ranks.h"

#include "base/str.h"
#include "os/port.h"

static void assign_number(strvec *env, const char *name, size_t value) {
    AUTO_FREE char *text = str_format("%zu", value);
    strvec_assign(env, name, text);
}

static void assign_default(strvec *env, const char *name, const char *value) {
    if (!strvec_lookup(env, name))
        strvec_assign(env, name, value);
}

/* An inherited address or port would be another job's, so only the config overrides these. */
static bool assign_meeting_point(attempt_spec *spec, errinfo *err) {
    bool alone = spec->where.node_count == 1;
    assign_default(&spec->env, "MASTER_ADDR", alone ? "127.0.0.1" : spec->where.nodes[0].host);
    if (strvec_lookup(&spec->env, "MASTER_PORT"))
        return true;
    unsigned port = port_find_free(err);
    assign_number(&spec->env, "MASTER_PORT", port);
    return port > 0;
}

/* Lightning takes SLURM_NTASKS to mean that srun has started all its processes, and then answers
 * USR1 by requeueing the job. A job that asks for no number of tasks has no such variable either.
 */
static void hide_single_task(strvec *env) {
    if (str_equal(getenv("SLURM_NTASKS"), "1") && !strvec_lookup(env, "SLURM_NTASKS"))
        strvec_add(env, "SLURM_NTASKS");
}

/* Those of torchrun's variables that all ranks share. */
static void assign_shared(const settings *resolved, const settings_context *context,
                          attempt_spec *spec) {
    strvec *env = &spec->env;
    size_t world = spec->where.node_count * spec->ranks_per_node;
    assign_number(env, "WORLD_SIZE", world);
    assign_number(env, "ROLE_WORLD_SIZE", world);
    assign_number(env, "LOCAL_WORLD_SIZE", spec->ranks_per_node);
    assign_number(env, "GROUP_WORLD_SIZE", spec->where.node_count);
    assign_default(env, "ROLE_NAME", "default");
    assign_number(env, "TORCHELASTIC_RESTART_COUNT", (size_t)context->attempt - 1);
    assign_number(env, "TORCHELASTIC_MAX_RESTARTS",
                  (size_t)settings_integer(resolved, "restart.max").value);
    /* No agent serves a store here, so rank 0 must. */
    strvec_assign(env, "TORCHELASTIC_USE_AGENT_STORE", "False");
    /* Without it, Lightning would take its ranks from Slurm's variables. */
    strvec_assign(env, "TORCHELASTIC_RUN_ID", context->run_id);
    if (!getenv("TORCH_NCCL_ASYNC_ERROR_HANDLING"))
        assign_default(env, "TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
    if (spec->ranks_per_node > 1 && !getenv("OMP_NUM_THREADS"))
        assign_default(env, "OMP_NUM_THREADS", "1");
}

bool ranks_configure(const settings *resolved, const settings_context *context, attempt_spec *spec,
                     errinfo *err) {
    if (settings_is(resolved, "trainer.launcher", "single")) {
        hide_single_task(&spec->env);
        return spec->where.node_count == 1 ||
               error_usage(err,
                           "cluster.nodes is %zu, but one process would leave the other nodes "
                           "idle; set trainer.launcher to ranks or mpi",
                           spec->where.node_count);
    }
    opt_int given = settings_integer(resolved, "trainer.ranks");
    size_t gpus = spec->where.nodes[0].gpu_count;
    if (given.value > RANKS_PER_NODE_LIMIT)
        return error_usage(err, "trainer.ranks counts one node's processes, and may be at most %d",
                           RANKS_PER_NODE_LIMIT);
    spec->launcher =
        settings_is(resolved, "trainer.launcher", "mpi") ? LAUNCHER_MPI : LAUNCHER_RANKS;
    spec->ranks_per_node = given.known ? (size_t)given.value : gpus ? gpus : 1;
    assign_shared(resolved, context, spec);
    return assign_meeting_point(spec, err) &&
           settings_words(resolved, "trainer.launcherArgs", &spec->launcher_args, err);
}

void ranks_environment(const attempt_spec *spec, size_t node, size_t local_rank, strvec *env) {
    if (spec->launcher == LAUNCHER_SINGLE)
        return;
    assign_number(env, "RANK", node * spec->ranks_per_node + local_rank);
    assign_number(env, "ROLE_RANK", node * spec->ranks_per_node + local_rank);
    assign_number(env, "LOCAL_RANK", local_rank);
    assign_number(env, "GROUP_RANK", node);
}
