#include "reserve/need.h"

#include "base/str.h"
#include "gpu/choose.h"
#include "gpu/vendor.h"
#include "os/proc.h"

#include <string.h>

/* So many faults in a row are no accident: rather than take that card, a run waits for another. */
enum { FAULTS_TO_SHUN = 2 };

/* Slurm sets a mask for every job that it grants a GPU, where it knows of GPUs at all. */
static bool job_has_no_gpu(const settings *s) {
    AUTO_MASKS masks = gpu_masks_inherited();
    return !masks.count && getenv("SLURM_JOB_ID") && !getenv("SLURM_JOB_GPUS") &&
           !getenv("SLURM_STEP_GPUS") && settings_is(s, "cluster.gpuRequest", "auto");
}

gpu_masks need_inherited_masks(const settings *s) {
    gpu_masks masks = gpu_masks_inherited();
    if (job_has_no_gpu(s))
        gpu_mask_assign((gpu_mask){.value = ""}, &masks);
    return masks;
}

gpu_need need_from_settings(const settings *s, opt_int count) {
    gpu_need need = {
        .masks = need_inherited_masks(s),
        .none_granted = job_has_no_gpu(s),
        .min_memory = settings_integer(s, "gpu.minMemory").value,
        .models = str_dup(settings_text(s, "gpu.model")),
        .enforces_slice = settings_flag(s, "gpu.enforceMemory"),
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
    strvec_free(&need->masks);
    free(need->models);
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
    if (!gpu_list_named(snapshot, &need->devices, &named, err))
        return error_wrap(err, "gpu.devices");
    const gpu_list *order = named.count ? &named : visible;
    for (size_t i = 0; i < order->count; i++)
        if (gpu_list_has(visible, order->at[i]))
            gpu_list_add(allowed, order->at[i]);
    AUTO_FREE char *masks = gpu_masks_describe(&need->masks, false);
    return allowed->count ||
           error_usage(err, "gpu.devices names no GPU that %s lets through; widen one of them",
                       masks);
}

static gpu_filter filter_of(const gpu_need *need) {
    return (gpu_filter){need->min_memory, need->models};
}

static gpu_list list_of_kind(gpu_filter filter, const gpu_snapshot *snapshot,
                             const gpu_list *list) {
    gpu_list kept = {0};
    for (size_t i = 0; i < list->count; i++) {
        const gpu_device *device = &snapshot->devices[list->at[i]];
        if (gpu_filter_accepts(filter, device->name, device->memory_total))
            gpu_list_add(&kept, list->at[i]);
    }
    return kept;
}

static void describe_filter(gpu_filter filter, buffer *out) {
    if (filter.min_memory)
        buffer_addf(out, "gpu.minMemory = %s", units_bytes(filter.min_memory).text);
    if (!str_is_empty(filter.models))
        buffer_addf(out, "%sgpu.model = %.100s", filter.min_memory ? " and " : "", filter.models);
}

static bool look_alike(const gpu_device *a, const gpu_device *b) {
    return str_equal(a->name, b->name) && a->health == b->health &&
           str_equal(units_bytes(a->memory_total.value).text,
                     units_bytes(b->memory_total.value).text);
}

/* Adds a line for each kind of card among these. */
static bool hint_at_cards(const gpu_snapshot *snapshot, const gpu_list *cards, errinfo *err) {
    gpu_list told = {0};
    for (size_t i = 0; i < cards->count; i++) {
        const gpu_device *device = &snapshot->devices[cards->at[i]];
        gpu_list alike = {0};
        for (size_t k = i; k < cards->count && !gpu_list_has(&told, cards->at[i]); k++)
            if (look_alike(device, &snapshot->devices[cards->at[k]]))
                gpu_list_add(&alike, cards->at[k]);
        for (size_t k = 0; k < alike.count; k++)
            gpu_list_add(&told, alike.at[k]);
        AUTO_BUFFER names = {0};
        gpu_list_describe(snapshot, &alike, &names);
        if (alike.count && device->memory_total.known)
            error_hint(err, "%s: %s, %s", names.data, device->name,
                       units_bytes(device->memory_total.value).text);
        else if (alike.count)
            error_hint(err, "%s: %s, memory unknown", names.data,
                       *device->name ? device->name : gpu_health_name(device->health));
    }
    return false;
}

bool need_check_kind(const settings *s, const gpu_snapshot *snapshot, const gpu_list *granted,
                     errinfo *err) {
    gpu_filter filter = {settings_integer(s, "gpu.minMemory").value, settings_text(s, "gpu.model")};
    if (list_of_kind(filter, snapshot, granted).count == granted->count)
        return true;
    AUTO_BUFFER demand = {0};
    describe_filter(filter, &demand);
    error_fail(err,
               "the job's GPUs do not meet %s; ask the scheduler for that kind with "
               "cluster.gpuRequest or cluster.options",
               demand.data);
    return hint_at_cards(snapshot, granted, err);
}

/* Nearly every desktop processor of AMD's has graphics that ROCm could open, and that nobody who
 * asks for a GPU means. */
static gpu_list without_integrated(const gpu_need *need, const gpu_snapshot *snapshot,
                                   const gpu_list *list) {
    gpu_list kept = {0};
    for (size_t i = 0; i < list->count; i++)
        if (!snapshot->devices[list->at[i]].is_integrated || need->devices.count ||
            !str_is_empty(need->models))
            gpu_list_add(&kept, list->at[i]);
    return kept;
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

/* Keeps the counts that are possible without the cards that fail again and again, if any is. */
static void shun_failing_cards(const gpu_need *need, const gpu_snapshot *snapshot, gpu_list *usable,
                               ticket *t, strvec *left_out) {
    gpu_list sound = {0};
    for (size_t i = 0; i < usable->count; i++)
        if (snapshot->devices[usable->at[i]].faults < FAULTS_TO_SHUN)
            gpu_list_add(&sound, usable->at[i]);
    ticket trial = {0};
    if (sound.count < usable->count && !strvec_contains(&need->counts, "all"))
        keep_possible_counts(need, snapshot, &sound, &trial);
    if (!trial.choices || trial.counts[trial.choices - 1] != t->counts[t->choices - 1])
        return;
    for (size_t i = 0; i < usable->count; i++)
        if (!gpu_list_has(&sound, usable->at[i]))
            strvec_addf(left_out, "GPU %s keeps failing",
                        gpu_label(&snapshot->devices[usable->at[i]]).text);
    *usable = sound;
    memcpy(t->counts, trial.counts, sizeof t->counts);
    t->choices = trial.choices;
}

static bool explain_wrong_kind(const gpu_need *need, const gpu_snapshot *snapshot,
                               const gpu_list *allowed, size_t suitable, errinfo *err) {
    AUTO_BUFFER demand = {0};
    describe_filter(filter_of(need), &demand);
    if (suitable)
        error_fail(err, "the run needs %s GPUs, but only %zu on %s meet%s %s",
                   need->counts.items[need->counts.count - 1], suitable, proc_host_name(),
                   suitable == 1 ? "s" : "", demand.data);
    else
        error_fail(err, "no GPU on %s meets %s", proc_host_name(), demand.data);
    return hint_at_cards(snapshot, allowed, err);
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
    AUTO_FREE char *masks = gpu_masks_describe(&need->masks, false);
    if (*masks)
        error_hint(err, "it is held to %s", masks);
    return error_hint(err, "lower gpu.count%s",
                      need->devices.count ? ", or widen gpu.devices" : "");
}

static bool is_ascending(const gpu_list *list) {
    for (size_t i = 1; i < list->count; i++)
        if (list->at[i] < list->at[i - 1])
            return false;
    return true;
}

/* A slice that nothing enforces could starve the others on the card, unless the user accepts that.
 */
static void settle_slice(const gpu_need *need, const gpu_device *device, ticket *t,
                         strvec *remarks) {
    const gpu_vendor *vendor = gpu_vendor_of(device->vendor);
    t->slice = need->enforces_slice && !vendor->has_cuda ? 0 : need->slice;
    if (t->slice != need->slice)
        strvec_addf(remarks,
                    "gpu.memory cannot be enforced on %s GPUs, which are shared only with "
                    "gpu.enforceMemory = false",
                    vendor->name);
}

static bool resolve_among(const gpu_need *need, const gpu_snapshot *snapshot,
                          const gpu_list *allowed, ticket *t, buffer *notice, errinfo *err) {
    gpu_list of_kind = list_of_kind(filter_of(need), snapshot, allowed);
    gpu_list suitable = gpu_list_of_one_vendor(snapshot, &of_kind);
    AUTO_STRVEC remarks = {0};
    gpu_list usable = list_usable(need, snapshot, &suitable, &remarks);
    keep_possible_counts(need, snapshot, &usable, t);
    if (!t->choices && !need_accepts_cpu(need))
        return of_kind.count < allowed->count && usable.count == suitable.count &&
                       !(need->needs_peers && usable.count > 1)
                   ? explain_wrong_kind(need, snapshot, allowed, suitable.count, err)
                   : explain_shortage(need, snapshot, &usable, &remarks, err);
    if (!remarks.count && t->choices && t->counts[0] == 1 && need->one_if_alone)
        strvec_add(&remarks, "training.sli asks for two GPUs, but there is only one");
    if (!remarks.count && !t->choices)
        strvec_add(&remarks, of_kind.count < allowed->count
                                 ? "too few GPUs are of the kind asked for"
                                 : "there are too few GPUs");
    if (t->choices) {
        shun_failing_cards(need, snapshot, &usable, t, &remarks);
        settle_slice(need, &snapshot->devices[usable.at[0]], t, &remarks);
    }
    AUTO_FREE char *reasons = strvec_join(&remarks, ", ");
    buffer_addf(notice, "%s%s", reasons, t->choices ? "" : ", so training on the CPU");
    gpu_list_uuids(snapshot, &usable, &t->allowed);
    t->ordered = need->devices.count || !is_ascending(&usable);
    return true;
}

bool need_resolve(const gpu_need *need, const gpu_snapshot *snapshot, ticket *t, buffer *notice,
                  errinfo *err) {
    t->choices = 0;
    strvec_free(&t->allowed);
    if (snapshot->driver == GPU_DRIVER_ABSENT)
        return do_without(need, snapshot->trouble, notice, err);
    /* A mask that names nothing hides a broken driver too. */
    if (snapshot->driver == GPU_DRIVER_BROKEN && !gpu_masks_hide_all(&need->masks))
        return error_fail(err, "%s", snapshot->trouble);
    gpu_list visible = gpu_mask_visible(snapshot, &need->masks);
    if (!visible.count && (need->none_granted ||
                           (getenv("PBS_GPUFILE") && !getenv(gpu_vendor_of(0)->mask_variables[0]))))
        return do_without(need,
                          "this job was granted none; ask the scheduler for one, or set "
                          "cluster.gpuRequest = none if the site has no GPU resource",
                          notice, err);
    if (!visible.count) {
        AUTO_FREE char *masks = gpu_masks_describe(&need->masks, true);
        AUTO_FREE char *why = str_format("%s hides them all", masks);
        return do_without(need, why, notice, err);
    }
    gpu_list named = {0};
    if (!list_allowed(need, snapshot, &visible, &named, err))
        return false;
    gpu_list allowed = without_integrated(need, snapshot, &named);
    if (!allowed.count)
        return do_without(
            need, "only the processor's graphics, which a run takes if gpu.devices names them",
            notice, err);
    return resolve_among(need, snapshot, &allowed, t, notice, err);
}

void need_give_gpus(placement_node *node, const gpu_snapshot *snapshot, const gpu_list *chosen,
                    const gpu_masks *inherited) {
    node->mask = gpu_mask_for(snapshot, chosen, inherited);
    if (chosen->count) {
        node->vendor = snapshot->devices[chosen->at[0]].vendor;
        node->mixed = gpu_count_cards(snapshot, node->vendor) < snapshot->card_count;
    }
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
    need_give_gpus(node, snapshot, chosen, &need->masks);
    node->cpus = gpu_cpus_near(snapshot, chosen);
    return where;
}
