#include "launch/frameworks.h"

#include "base/str.h"
#include "base/units.h"
#include "launch/memcap.h"

#include <inttypes.h>

/* A cache limit bounds the freed blocks that an allocator keeps, not what it may allocate. So none
 * is ever turned into a framework's memory cap. Nor is PYTORCH_CUDA_ALLOC_CONF ever set: a key that
 * the installed release does not know makes its first allocation fail. */
static const struct {
    const char *key;
    const char *nd4j_variable; /* NULL where only Java code can set it */
    const char *others;
} cache_limits[] = {
    {"cuda.maximumDeviceCache", "ND4J_CUDA_MAX_DEVICE_CACHE",
     "ND4J 0.9.0 to 1.0.0-beta apply the host limit instead. PyTorch, JAX, TensorFlow and CuPy "
     "have no such limit; gpu.memory caps their memory"},
    {"cuda.maximumDeviceCacheableLength", NULL,
     "PyTorch, JAX, TensorFlow and CuPy have no such limit"},
    {"cuda.maximumHostCache", "ND4J_CUDA_MAX_HOST_CACHE",
     "PyTorch, JAX, TensorFlow and CuPy have no such limit"},
    {"cuda.maximumHostCacheableLength", NULL,
     "PyTorch has pinned_max_cached_size_mb from 2.13 on, which older releases fail on, so add it "
     "to env.PYTORCH_CUDA_ALLOC_CONF yourself. JAX, TensorFlow and CuPy have no such limit"},
};

static bool is_set(const strvec *env, const char *name) {
    return strvec_lookup(env, name) || getenv(name);
}

/* False if the user's own value stays. */
static bool offer(strvec *env, const char *name, const char *value) {
    if (is_set(env, name))
        return false;
    strvec_assign(env, name, value);
    return true;
}

static bool offer_bytes(strvec *env, const char *name, int64_t bytes) {
    AUTO_FREE char *text = str_format("%" PRId64, bytes);
    return offer(env, name, text);
}

static void translate_cache_limits(const settings *resolved, strvec *env, strvec *notes) {
    for (size_t i = 0; i < COUNT_OF(cache_limits); i++) {
        opt_int bytes = settings_integer(resolved, cache_limits[i].key);
        const char *variable = cache_limits[i].nd4j_variable;
        if (!bytes.known)
            continue;
        AUTO_BUFFER note = {0};
        buffer_addf(&note, "%s (%s) ", cache_limits[i].key, units_bytes(bytes.value).text);
        if (!variable)
            buffer_add_text(&note, "reaches only trainers that read runner's settings; ND4J has no "
                                   "variable for it, only a Java setter");
        else if (offer_bytes(env, variable, bytes.value))
            buffer_addf(&note, "reaches ND4J 0.7 and later as %s", variable);
        else
            buffer_addf(&note, "does not reach ND4J: your own %s is kept", variable);
        strvec_addf(notes, "%s. %s.", buffer_text(&note), cache_limits[i].others);
    }
}

/* JAX and TensorFlow claim most of a GPU at the start unless they are told otherwise. */
static void allocate_on_demand(strvec *env) {
    offer(env, "XLA_PYTHON_CLIENT_PREALLOCATE", "false");
    offer(env, "TF_FORCE_GPU_ALLOW_GROWTH", "true");
}

static void translate_slice(int64_t bytes, bool enforced, strvec *env, strvec *notes) {
    if (enforced)
        offer_bytes(env, "CUPY_GPU_MEMORY_LIMIT", bytes);
    strvec_addf(notes, "gpu.memory (%s): JAX and TensorFlow take memory only as they need it. %s",
                units_bytes(bytes).text,
                enforced ? "The limit holds for every framework, PyTorch too, at the CUDA driver."
                         : "It is not enforced, so no framework is given a cap.");
}

void frameworks_translate(const settings *resolved, const placement_node *node, strvec *env,
                          strvec *notes) {
    translate_cache_limits(resolved, env, notes);
    opt_int slice = settings_integer(resolved, "gpu.memory");
    if ((slice.known || settings_is(resolved, "gpu.memory", "auto")) && node->gpu_count > 0)
        allocate_on_demand(env);
    if (slice.known && node->gpu_count > 0)
        translate_slice(slice.value, memcap_is_wanted(resolved, node), env, notes);
    if (node->gpu_count == 1)
        offer(env, "ND4J_CUDA_FORCE_SINGLE_GPU", "true");
}
