/* on.ALIAS.KEY. These keys are kept apart from the rest. Those for remote.alias are laid over the
 * plain ones, which stay beneath them, so that the same settings can later serve another host. */
#include "config/model.h"

#include "base/str.h"
#include "os/proc.h"

#include <string.h>

setting *hosts_add(settings *s, const char *key, const char *written, const char *origin,
                   int64_t layer) {
    setting *item = ARRAY_ADD(s->host_items, s->host_count);
    *item = (setting){.key = str_dup(key),
                      .written = str_dup(written),
                      .origin = str_dup(origin),
                      .layer = layer};
    return item;
}

/* Takes the last host's values off. A key that only that host had is removed. */
static void lift(settings *s) {
    setting *kept = NULL;
    size_t count = 0;
    for (setting *item = s->items; item < s->items + s->count; item++) {
        if (!item->is_from_host) {
            *ARRAY_ADD(kept, count) = *item;
            continue;
        }
        AUTO_FREE setting *beneath = TAKE(item->beneath);
        if (beneath)
            *ARRAY_ADD(kept, count) = *beneath;
        model_free_setting(item);
    }
    free(s->items);
    s->items = kept;
    s->count = s->settled = count;
}

/* Adds the values whose keys start with the prefix, each with a copy of the one that it covers. */
static void lay_over(settings *s, const char *prefix) {
    AUTO_SETTINGS *plain = settings_copy(s);
    for (const setting *item = s->host_items; item < s->host_items + s->host_count; item++) {
        const char *key = str_after(item->key, prefix);
        if (!key)
            continue;
        setting *added = model_add(s, key, item->written, item->origin,
                                   item->layer > LAYER_HOST ? item->layer : LAYER_HOST);
        model_surround(added, item->before, item->after);
        const setting *covered = model_find(plain, key);
        added->is_from_host = true;
        if (covered) {
            added->beneath = mem_alloc(1, sizeof *added->beneath);
            *added->beneath = model_copy_setting(covered, false);
        }
    }
    model_settle(s);
}

static bool has_prefix(const settings *s, const char *prefix) {
    for (size_t i = 0; i < s->host_count; i++)
        if (str_starts_with(s->host_items[i].key, prefix))
            return true;
    return false;
}

void hosts_imply_alias(settings *s) {
    AUTO_FREE char *name = str_ndup(proc_host_name(), strcspn(proc_host_name(), "."));
    AUTO_FREE char *prefix = str_format(KEYS_HOST_PREFIX "%s.", name);
    if (has_prefix(s, prefix))
        model_add(s, SETTINGS_ALIAS_KEY, name, "this host's name", LAYER_IMPLIED);
}

void hosts_apply(settings *s) {
    model_settle(s);
    if (!s->host_count)
        return;
    lift(s);
    const setting *alias = model_find(s, SETTINGS_ALIAS_KEY);
    AUTO_FREE char *prefix = alias ? str_format(KEYS_HOST_PREFIX "%s.", alias->written) : NULL;
    if (prefix && has_prefix(s, prefix))
        lay_over(s, prefix);
}

bool settings_differ_by_host(const settings *s) {
    return s->host_count > 0;
}

settings *settings_for_host(const settings *s, const char *alias, errinfo *err) {
    AUTO_SETTINGS *copy = settings_copy(s);
    model_add(copy, SETTINGS_ALIAS_KEY, alias, "--host", copy->override_layer);
    hosts_apply(copy);
    return fill_for_another_host(copy, err) ? TAKE(copy) : NULL;
}

settings *settings_reaching(const settings *stored, const settings *today, errinfo *err) {
    AUTO_SETTINGS *s = settings_copy(stored);
    for (const setting *item = today->items; item < today->items + today->count; item++)
        if (str_starts_with(item->key, "remote.") && item->layer > LAYER_IMPLIED &&
            !item->is_from_host &&
            (item->layer >= LAYER_OVERRIDE || !settings_is_given(stored, item->key)))
            model_add(s, item->key, item->written, item->origin,
                      item->layer >= LAYER_OVERRIDE ? s->override_layer : LAYER_HOST - 1);
    for (const setting *item = today->host_items; item < today->host_items + today->host_count;
         item++)
        model_surround(hosts_add(s, item->key, item->written, item->origin, item->layer),
                       item->before, item->after);
    hosts_apply(s);
    return fill_for_another_host(s, err) ? TAKE(s) : NULL;
}
