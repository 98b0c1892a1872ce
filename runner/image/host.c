/* What an image depends on, of the host that made it. */
#include "gpu/mask.h"
#include "gpu/survey.h"
#include "image/internal.h"

#include <sys/utsname.h>

static bool descends_from(const gpu_process *process, pid_t ancestor) {
    for (size_t i = 0; i < COUNT_OF(process->ancestors) && process->ancestors[i]; i++)
        if (process->ancestors[i] == ancestor)
            return true;
    return false;
}

/* In a container the driver's pids may be the host's, and then all that is in use has to count. */
static int64_t bytes_of(const gpu_snapshot *snapshot, const gpu_list *cards, pid_t holder) {
    int64_t own = 0, all = 0;
    for (size_t i = 0; i < snapshot->process_count; i++)
        if (descends_from(&snapshot->processes[i], holder))
            own += snapshot->processes[i].memory.value;
    for (size_t i = 0; i < cards->count; i++)
        all += snapshot->devices[cards->at[i]].memory_used.value;
    return own ? own : all;
}

static gpu_list cards_of(const gpu_snapshot *snapshot, const placement_node *node) {
    gpu_list cards = {0};
    for (size_t i = 0; i < node->gpu_count; i++) {
        const gpu_device *device = gpu_find(snapshot, node->gpus[i].uuid);
        if (placement_gpu_is_seen(&node->gpus[i]) && device)
            gpu_list_add(&cards, (size_t)(device - snapshot->devices));
    }
    AUTO_MASKS granted = gpu_masks_inherited();
    return cards.count || node->mask ? cards : gpu_mask_visible(snapshot, &granted);
}

json_t *host_describe(const placement_node *node, pid_t holder, int64_t *gpu_bytes) {
    struct utsname system = {0};
    uname(&system);
    json_t *host = json_object(), *listed = json_array();
    jsonx_set_text(host, "kernel", system.release);
    jsonx_set_text(host, "machine", system.machine);
    jsonx_set(host, "cards", listed);
    *gpu_bytes = 0;
    if (!node->gpu_count)
        return host;
    AUTO_SNAPSHOT snapshot = gpu_survey_now((gpu_question){0});
    gpu_list cards = cards_of(&snapshot, node);
    jsonx_set_text(host, "driver", snapshot.driver_versions[node->vendor]);
    for (size_t i = 0; i < cards.count; i++) {
        const gpu_device *card = &snapshot.devices[cards.at[i]];
        json_array_append_new(listed, json_pack("{so so}", "uuid", jsonx_text(card->uuid), "name",
                                                jsonx_text(card->name)));
    }
    *gpu_bytes = bytes_of(&snapshot, &cards, holder);
    return host;
}

static char *list_cards(const json_t *host, const char *key) {
    AUTO_STRVEC words = {0};
    const json_t *card;
    EACH(card, json_object_get(host, "cards")) {
        strvec_add(&words, jsonx_word(card, key));
    }
    strvec_sort_natural(&words);
    return words.count ? strvec_join(&words, ", ") : str_dup("no GPU");
}

static bool has_same(const json_t *then, const json_t *now, const char *key, errinfo *err) {
    const char *was = jsonx_word(then, key), *is = jsonx_word(now, key);
    return str_equal(was, is) || error_fail(err, "it was made with the %s %s, and this host has %s",
                                            key, *was ? was : "none", *is ? is : "none");
}

static bool has_same_cards(const json_t *then, const json_t *now, const char *key, errinfo *err) {
    AUTO_FREE char *was = list_cards(then, key);
    AUTO_FREE char *is = list_cards(now, key);
    return str_equal(was, is) ||
           error_fail(err, "it was made on %s, and the run now has %s", was, is);
}

/* The trainer's own environment still names its first cards, so it may come back on no others, even
 * if it has yet to use them. One that had none sees none. */
bool host_matches(const json_t *then, const json_t *now, errinfo *err) {
    return has_same(then, now, "machine", err) && has_same(then, now, "kernel", err) &&
           (!json_object_get(then, "driver") ||
            (has_same_cards(then, now, "name", err) && has_same(then, now, "driver", err) &&
             has_same_cards(then, now, "uuid", err)));
}
