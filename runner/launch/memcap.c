#include "launch/memcap.h"

#include "gpu/vendor.h"
#include "launch/preload.h"

#include <inttypes.h>

bool memcap_is_wanted(const settings *resolved, const placement_node *node) {
    return settings_integer(resolved, "gpu.memory").known && node->gpu_count > 0 &&
           settings_flag(resolved, "gpu.enforceMemory") && gpu_vendor_of(node->vendor)->has_cuda;
}

bool memcap_apply(const settings *resolved, const settings_context *context,
                  const placement_node *node, strvec *env, errinfo *err) {
    opt_int slice = settings_integer(resolved, "gpu.memory");
    if (!memcap_is_wanted(resolved, node))
        return true;
    AUTO_FREE char *entry = preload_entry(MEMCAP_LIBRARY, env, err);
    if (!entry) {
        error_wrap(err, "cannot enforce gpu.memory");
        return error_hint(err, "install runner anew, or set gpu.enforceMemory = false");
    }
    preload_extend(env, "LD_PRELOAD", entry);
    AUTO_FREE char *bytes = str_format("%" PRId64, slice.value);
    strvec_assign(env, "RUNNER_GPU_MEMORY", bytes);
    strvec_assign(env, "RUNNER_GPU_MEMORY_GROUP", context->run_dir);
    return true;
}
