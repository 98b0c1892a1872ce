#include "reserve/need.h"

#include "base/str.h"
#include "gpu/choose.h"
#include "os/proc.h"

#include <string.h>

gpu_need need_from_settings(const settings *s, opt_int count) {
    gpu_need need = {
        .mask = need_inherited_mask(s),
        .slice = settings_integer(s, "gpu.memory").value,
        .priority = settings_integer(s, "run.priority").value,
        .needs_peers = settings_is(s, "gpu.p2p", "require"),
        .yields = settings_flag(s, "gpu.yield"),
        .fails_when_busy = settings_is(s, "gpu.whenBusy", "fail"),
        .cpu_when_absent = settings_is(s, "gpu.whenAbsent", "cpu"),
        .one_if_alone =
            !count.known && settings_sli_sets_count(s) && settings_is(s, "training.sli", "true"),
    };
    if (count.known)
        strvec_addf(&need.counts, "%lld", (long long)count.value);
    else
        settings_list(s, "gpu.count", &need.counts);
    if (!settings_is(s, "gpu.devices", "all"))
        settings_list(s, "gpu.devices", &need.devices);
    return need;
}

void need_free(gpu_need *need) {
    strvec_free(&need->counts);
    strvec_free(&need->devices);
    free(need->mask);
    *need = (gpu_need){0};
}

bool need_is_cpu_only(const gpu_need *need) {
    return !need->counts.count || str_equal(need->counts.items[0], "0");
}

bool need_accepts_cpu(const gpu_need *need) {
    return strvec_contains(&need->counts, "0");
}

static bool do_without(const gpu_need *need, const char *why, buffer *notice, errinfo *err) {
    if (need->cpu_when_absent || need_accepts_cpu(need)) {
        buffer_addf(notice, "no GPU here (%s), so training on the CPU", why);
        return true;
    }
    error_fail(err, "no GPU on %s: %s", proc_host_name(), why);
    return error_hint(err, "to train on the CPU instead, set gpu.whenAbsent = cpu; on a cluster's "
                           "login node, set cluster.scheduler");
}

static bool list_allowed(const gpu_need *need, const gpu_snapshot *snapshot,
                         const gpu_list *visible, gpu_list *allowed, errinfo *err) {
    gpu_list named = {0};
    if (!gpu_mask_named(snapshot, &need->devices, &named, err))
        return error_wrap(err, "gpu.devices");
    const gpu_list *order = named.count ? &named : visible;
    for (size_t i = 0; i < order->count; i++)
        if (gpu_list_has(visible, order->at[i]))
            gpu_list_add(allowed, order->at[i]);
    return allowed->count ||
           error_usage(err,
                       "gpu.devices names no GPU that CUDA_VISIBLE_DEVICES=%s lets through; "
                       "widen one of them",
                       need->mask);
}

/* Leaves out the GPUs that cannot serve, saying why in `left_out`. */
static gpu_list list_usable(const gpu_need *need, const gpu_snapshot *snapshot,
                            const gpu_list *allowed, strvec *left_out) {
    gpu_list usable = {0};
    for (size_t i = 0; i < allowed->count; i++) {
        const gpu_device *device = &snapshot->devices[allowed->at[i]];
        short_text label = gpu_label(device);
        if (device->health == GPU_SPLIT)
            strvec_addf(left_out, "GPU %s is in MIG mode without an instance", label.text);
        else if (device->health != GPU_HEALTHY)
            strvec_addf(left_out, "GPU %s is %s", label.text, gpu_health_name(device->health));
        else if (device->memory_total.known && need->slice > device->memory_total.value)
            strvec_addf(left_out, "GPU %s has only %s for gpu.memory's %s", label.text,
                        units_bytes(device->memory_total.value).text,
                        units_bytes(need->slice).text);
        else
            gpu_list_add(&usable, allowed->at[i]);
    }
    return usable;
}

/* The most that one run can have. */
static size_t most_of(const gpu_snapshot *snapshot, const gpu_list *usable) {
    size_t cards = 0;
    for (size_t i = 0; i < usable->count; i++)
        cards += !snapshot->devices[usable->at[i]].is_instance;
    return cards ? cards : usable->count > 0;
}

static void keep_possible_counts(const gpu_need *need, const gpu_snapshot *snapshot,
                                 const gpu_list *usable, ticket *t) {
    int64_t most = (int64_t)most_of(snapshot, usable);
    for (size_t i = 0; i < need->counts.count && t->choices < COUNT_OF(t->counts); i++) {
        int64_t count = 0;
        gpu_list chosen;
        if (!number_parse_int(need->counts.items[i], &count) || (need->one_if_alone && most == 1))
            count = most;
        gpu_wish wish = {.count = (size_t)count, .needs_peers = need->needs_peers};
        if (count > 0 && gpu_choose(snapshot, usable, wish, &chosen))
            t->counts[t->choices++] = (uint16_t)count;
    }
}

static bool explain_shortage(const gpu_need *need, const gpu_snapshot *snapshot,
                             const gpu_list *usable, const strvec *left_out, errinfo *err) {
    const char *least = need->counts.items[need->counts.count - 1];
    size_t most = most_of(snapshot, usable);
    int64_t count = 0;
    AUTO_FREE char *reasons = strvec_join(left_out, ", ");
    if (!most)
        return error_fail(err, "no usable GPU: %s; %s", reasons,
                          strstr(reasons, "gpu.memory") ? "lower gpu.memory"
                                                        : "`runner doctor` may know a cure");
    if (!number_parse_int(least, &count) || (size_t)count <= most) {
        error_fail(err, "gpu.p2p = require, but no set of %s GPUs here has peer access throughout",
                   least);
        return error_hint(err, "`runner gpus --topo` shows why; gpu.p2p = prefer runs anyway");
    }
    error_fail(err, "the run needs %s GPUs, but can have only %zu on %s", least, most,
               proc_host_name());
    if (left_out->count)
        error_hint(err, "%s", reasons);
    if (most < usable->count)
        error_hint(err, "a run can use a MIG instance only on its own");
    if (need->mask)
        error_hint(err, "it is held to CUDA_VISIBLE_DEVICES=%s", need->mask);
    return error_hint(err, "lower gpu.count%s",
                      need->devices.count ? ", or widen gpu.devices" : "");
}

static bool is_ascending(const gpu_list *list) {
    for (size_t i = 1; i < list->count; i++)
        if (list->at[i] < list->at[i - 1])
            return false;
    return true;
}

bool need_resolve(const gpu_need *need, const gpu_snapshot *snapshot, ticket *t, buffer *notice,
                  errinfo *err) {
    t->choices = 0;
    strvec_free(&t->allowed);
    if (snapshot->driver == GPU_DRIVER_ABSENT)
        return do_without(need, snapshot->trouble, notice, err);
    /* A mask that names nothing hides a broken driver too. */
    bool masked_off = need->mask && (!*need->mask || *need->mask == '-');
    if (snapshot->driver == GPU_DRIVER_BROKEN && !masked_off)
        return error_fail(err, "%s", snapshot->trouble);
    gpu_list visible = gpu_mask_visible(snapshot, need->mask);
    if (!visible.count && !getenv("CUDA_VISIBLE_DEVICES"))
        return do_without(need,
                          "this job was granted none; ask the scheduler for one, or set "
                          "cluster.gpuRequest = none if the site has no GPU resource",
                          notice, err);
    if (!visible.count) {
        AUTO_FREE char *why = str_format("CUDA_VISIBLE_DEVICES=\"%s\" hides them all", need->mask);
        return do_without(need, why, notice, err);
    }
    gpu_list allowed = {0};
    if (!list_allowed(need, snapshot, &visible, &allowed, err))
        return false;
    AUTO_STRVEC left_out = {0};
    gpu_list usable = list_usable(need, snapshot, &allowed, &left_out);
    keep_possible_counts(need, snapshot, &usable, t);
    if (!t->choices && !need_accepts_cpu(need))
        return explain_shortage(need, snapshot, &usable, &left_out, err);
    if (!left_out.count && t->choices && t->counts[0] == 1 && need->one_if_alone)
        strvec_add(&left_out, "training.sli asks for two GPUs, but there is only one");
    if (!left_out.count && !t->choices)
        strvec_add(&left_out, "there are too few GPUs");
    AUTO_FREE char *reasons = strvec_join(&left_out, ", ");
    buffer_addf(notice, "%s%s", reasons, t->choices ? "" : ", so training on the CPU");
    gpu_list_uuids(snapshot, &usable, &t->allowed);
    t->ordered = need->devices.count || !is_ascending(&usable);
    return true;
}

void need_give_gpus(placement_node *node, const gpu_snapshot *snapshot, const gpu_list *chosen,
                    const char *inherited_mask) {
    node->mask = gpu_mask_for(snapshot, chosen, inherited_mask);
    for (size_t i = 0; i < chosen->count; i++) {
        const gpu_device *device = &snapshot->devices[chosen->at[i]];
        placement_gpu *gpu = ARRAY_ADD(node->gpus, node->gpu_count);
        gpu->index = device->index;
        gpu->memory_bytes = device->memory_total;
        STR_COPY(gpu->uuid, device->uuid);
    }
}

placement need_placement(const gpu_need *need, const gpu_snapshot *snapshot,
                         const gpu_list *chosen) {
    placement where = {0};
    placement_node *node = placement_add_node(&where, proc_host_name());
    need_give_gpus(node, snapshot, chosen, need->mask);
    node->cpus = gpu_cpus_near(snapshot, chosen);
    return where;
}

char *need_inherited_mask(const settings *s) {
    char *mask = gpu_mask_inherited();
    /* Slurm sets a mask for every job that it grants a GPU, where it knows of GPUs at all. */
    bool none_granted = !mask && getenv("SLURM_JOB_ID") && !getenv("SLURM_JOB_GPUS") &&
                        !getenv("SLURM_STEP_GPUS") && settings_is(s, "cluster.gpuRequest", "auto");
    return none_granted ? str_dup("") : mask;
}
