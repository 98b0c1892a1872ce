#include "cluster/allocation.h"

#include "base/str.h"
#include "cluster/batch.h"
#include "gpu/mask.h"
#include "gpu/survey.h"
#include "os/file.h"
#include "reserve/need.h"

#include <inttypes.h>

enum { GPU_FILE_LIMIT = 16 << 20 };

bool allocation_decides(const sched_allocation *here, const settings *s, bool job_is_the_runs) {
    AUTO_MASKS masks = gpu_masks_inherited();
    return batch_node_count(s) > 1 || (here->ops && job_is_the_runs && masks.count &&
                                       !settings_is(s, "cluster.gpuRequest", "none"));
}

bool allocation_leaves_gpus_open(const sched_allocation *here, const settings *s) {
    AUTO_MASKS masks = need_inherited_masks(s);
    opt_int wanted = batch_gpu_count(s);
    return here->hosts.count >= (size_t)batch_node_count(s) && !masks.count &&
           (!wanted.known || wanted.value > 0);
}

static gpu_list take_seen_gpus(const gpu_snapshot *snapshot, const gpu_masks *masks, opt_int wanted,
                               placement_node *node) {
    gpu_list visible = gpu_mask_visible(snapshot, masks);
    gpu_list granted = gpu_list_of_one_vendor(snapshot, &visible);
    if (wanted.known && (size_t)wanted.value < granted.count)
        granted.count = (size_t)wanted.value;
    need_give_gpus(node, snapshot, &granted, masks);
    return granted;
}

/* Without a driver to ask, the scheduler's word is taken. */
static void take_named_gpus(const gpu_masks *masks, opt_int wanted, placement_node *node) {
    const char *mask = gpu_masks_leading(masks, &node->vendor);
    AUTO_STRVEC named = {0};
    AUTO_STRVEC taken = {0};
    strvec_split(&named, mask ? mask : "", ",");
    for (size_t i = 0; i < named.count && (!wanted.known || i < (size_t)wanted.value); i++) {
        placement_gpu *gpu = ARRAY_ADD(node->gpus, node->gpu_count);
        if (!number_parse_int(named.items[i], &gpu->index))
            gpu->index = PLACEMENT_UNSEEN;
        strvec_add(&taken, named.items[i]);
    }
    node->mask = strvec_join(&taken, ",");
}

static bool take_gpus_here(const sched_allocation *here, const settings *s, placement_node *node,
                           errinfo *err) {
    opt_int wanted = batch_gpu_count(s);
    bool cpu_will_do = settings_is(s, "gpu.whenAbsent", "cpu");
    AUTO_MASKS masks = need_inherited_masks(s);
    if (wanted.known && wanted.value == 0) {
        node->mask = str_dup("");
        return true;
    }
    AUTO(gpu_snapshot_free) gpu_snapshot snapshot = gpu_survey_now((gpu_question){0});
    gpu_list granted = {0};
    if (snapshot.driver == GPU_DRIVER_OK)
        granted = take_seen_gpus(&snapshot, &masks, wanted, node);
    else if (snapshot.driver == GPU_DRIVER_ABSENT)
        take_named_gpus(cpu_will_do ? &(gpu_masks){0} : &masks, wanted, node);
    else
        return error_fail(err, "%s: %s", node->host, snapshot.trouble);
    int64_t count = (int64_t)node->gpu_count;
    AUTO_FREE char *count_text = str_format("%" PRId64, count);
    AUTO_STRVEC acceptable = {0};
    settings_list(s, "gpu.count", &acceptable);
    if (count == 0 ? cpu_will_do : !wanted.known || strvec_contains(&acceptable, count_text))
        return need_check_kind(s, &snapshot, &granted, err);
    return error_fail(err,
                      "job %s has %" PRId64 " GPUs on %s, but gpu.count is %s; see that "
                      "cluster.gpuRequest is this site's wording",
                      here->ref.id, count, node->host, settings_text(s, "gpu.count"));
}

/* Slurm and OpenPBS's cgroups hook set the mask on each node; Torque lists all nodes' GPUs in a
 * file here. */
static void add_other_node(const char *host, const buffer *torque_gpus, placement *where) {
    size_t gpu_count = where->nodes[0].gpu_count;
    placement_node *node = placement_add_node(where, host);
    placement_add_unseen_gpus(node, gpu_count);
    if (gpu_count == 0)
        node->mask = str_dup("");
    else if (torque_gpus->length > 0)
        node->mask = gpu_mask_from_torque(torque_gpus->data, host);
}

bool allocation_place(const sched_allocation *here, const settings *s, placement *where,
                      errinfo *err) {
    size_t nodes = (size_t)batch_node_count(s);
    if (!here->ops)
        return error_usage(err,
                           "cluster.nodes = %zu needs a cluster: set cluster.scheduler, or "
                           "start runner inside a job that has that many nodes",
                           nodes);
    if (here->hosts.count < nodes)
        return error_usage(err, "cluster.nodes is %zu, but job %s has only %zu", nodes,
                           here->ref.id, here->hosts.count);
    if (where->node_count)
        str_replace(&where->nodes[0].host, here->hosts.items[0]);
    else if (!take_gpus_here(here, s, placement_add_node(where, here->hosts.items[0]), err))
        return false;
    AUTO_BUFFER torque_gpus = {0};
    const char *gpu_file = getenv("PBS_GPUFILE");
    if (gpu_file)
        file_read(gpu_file, GPU_FILE_LIMIT, &torque_gpus, NULL);
    for (size_t i = 1; i < nodes; i++)
        add_other_node(here->hosts.items[i], &torque_gpus, where);
    return true;
}

bool allocation_preview(const settings *s, placement *where, errinfo *err) {
    AUTO_ALLOCATION here = {0};
    if (batch_is_wanted(s))
        return batch_preview_placement(s, where, err);
    return sched_allocation_here(&here, err) && allocation_place(&here, s, where, err);
}
