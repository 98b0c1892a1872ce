#include "launch/imaged.h"

#include "gpu/vendor.h"
#include "launch/container.h"
#include "launch/preload.h"

static const char *obstacle(const attempt_spec *spec) {
    const placement_node *node = &spec->where.nodes[0];
    if (spec->launcher == LAUNCHER_MPI || spec->ranks_per_node > 1 || spec->where.node_count > 1)
        return "several ranks, as their connections (NCCL, MPI) cannot be saved";
    if (strvec_lookup(&spec->env, CONTAINER_VARIABLES))
        return "a trainer in a container";
    if (spec->terminal)
        return "a trainer with trainer.terminal";
    if (node->gpu_count && !gpu_vendor_of(node->vendor)->has_cuda)
        return "a trainer on any GPU but NVIDIA's";
    return NULL;
}

bool imaged_apply(const settings *resolved, attempt_spec *spec, errinfo *err) {
    if (obstacle(spec))
        return error_usage(err, "checkpoint.method = process cannot save %s", obstacle(spec));
    if (settings_is(resolved, "restart.onOom", "shrink") ||
        settings_is(resolved, "gpu.memory", "auto"))
        return error_usage(err,
                           "checkpoint.method = process cannot go with restart.onOom = shrink or "
                           "gpu.memory = auto, as an image keeps its batch size and its slice");
    if (!spec->where.nodes[0].gpu_count)
        return true;
    AUTO_FREE char *entry = preload_entry("librunner-forks.so", &spec->env, err);
    if (entry)
        preload_extend(&spec->env, "LD_PRELOAD", entry);
    return entry != NULL;
}
