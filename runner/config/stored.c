/* Settings as a run folder keeps them, and as they travel to another host. */
#include "config/model.h"

#include "base/str.h"
#include "config/properties.h"

enum { STORED_VERSION = 1, MAX_LAYER = INT32_MAX };

/* The setting as it is on a host without keys of its own; NULL if only a host has it. */
static const setting *plain_setting(const setting *item) {
    return item->is_from_host ? item->beneath : item;
}

static json_t *list_to_json(const setting *items, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        const setting *item = plain_setting(&items[i]);
        if (!item || item->layer == LAYER_DEFAULT)
            continue;
        json_t *entry = json_object();
        jsonx_set_text(entry, "key", item->key);
        jsonx_set_text(entry, "value", item->written);
        if (item->after) {
            jsonx_set_text(entry, "before", item->before);
            jsonx_set_text(entry, "after", item->after);
        }
        jsonx_set_text(entry, "origin", item->origin);
        jsonx_set_int(entry, "layer", item->layer);
        json_array_append_new(list, entry);
    }
    return list;
}

json_t *settings_to_json(const settings *s) {
    json_t *stored = json_object();
    jsonx_set_int(stored, "version", STORED_VERSION);
    jsonx_set_text(stored, "folder", s->folder);
    jsonx_set_int(stored, "personal_layer", s->personal_layer);
    jsonx_set(stored, "variables", json_copy(s->variables));
    jsonx_set(stored, "settings", list_to_json(s->items, s->count));
    if (s->host_count)
        jsonx_set(stored, "hosts", list_to_json(s->host_items, s->host_count));
    return stored;
}

static bool add_stored(settings *s, const json_t *entry, bool is_for_host) {
    AUTO_FREE char *key = jsonx_dup_text(entry, "key");
    AUTO_FREE char *value = jsonx_dup_text(entry, "value");
    AUTO_FREE char *origin = jsonx_dup_text(entry, "origin");
    int64_t layer = jsonx_get_int(entry, "layer").value;
    if (!key || !value || !origin || layer <= LAYER_DEFAULT || layer > MAX_LAYER)
        return false;
    AUTO_FREE char *before = jsonx_dup_text(entry, "before");
    AUTO_FREE char *after = jsonx_dup_text(entry, "after");
    model_surround((is_for_host ? hosts_add : model_add)(s, key, value, origin, layer), before,
                   after);
    if (layer >= s->override_layer)
        s->override_layer = layer + 1;
    return true;
}

settings *settings_from_json(const json_t *stored, errinfo *err) {
    if (jsonx_get_int(stored, "version").value > STORED_VERSION) {
        error_record(err, ERROR_FAILED, 0, "a newer runner stored these settings; use that one");
        return NULL;
    }
    AUTO_FREE char *folder = jsonx_dup_text(stored, "folder");
    const json_t *list = json_object_get(stored, "settings");
    AUTO_SETTINGS *s = model_new(folder);
    s->personal_layer = jsonx_get_int(stored, "personal_layer").value;
    json_object_update(s->variables, json_object_get(stored, "variables"));
    bool ok = folder && json_is_array(list);
    for (size_t i = 0; ok && i < json_array_size(list); i++)
        ok = add_stored(s, json_array_get(list, i), false);
    const json_t *for_hosts = json_object_get(stored, "hosts");
    for (size_t i = 0; ok && i < json_array_size(for_hosts); i++)
        ok = add_stored(s, json_array_get(for_hosts, i), true);
    if (!ok) {
        error_record(err, ERROR_FAILED, 0, "the stored settings are damaged");
        return NULL;
    }
    model_add_defaults(s);
    hosts_apply(s);
    return fill_settings(s, FILL_WRITTEN, err) ? TAKE(s) : NULL;
}

static void write_setting(const setting *item, buffer *out) {
    AUTO_FREE char *value = model_as_java(item, item->written);
    (item->after ? properties_write : properties_write_exactly)(out, item->key, value);
}

void settings_write_portable(const settings *given, buffer *out) {
    AUTO_SETTINGS *s = settings_copy(given);
    model_add(s, SETTINGS_ALIAS_KEY, "", "", s->override_layer);
    hosts_apply(s);
    for (const setting *item = s->items; item < s->items + s->count; item++) {
        bool is_local =
            str_equal(item->key, "run.extends") || str_starts_with(item->key, "remote.");
        /* In one file these would win over what they lost to across files. */
        bool is_beaten =
            str_equal(item->key, "gpu.count")
                ? settings_sli_sets_count(s)
                : !model_is_deferred(item) && !item->spec && !model_trainer_name(s, item);
        if (item->layer > s->personal_layer && item->layer > LAYER_IMPLIED &&
            item->layer < LAYER_HOST && !is_local && !is_beaten)
            write_setting(item, out);
    }
    for (const setting *item = s->host_items; item < s->host_items + s->host_count; item++)
        if (item->layer < LAYER_HOST)
            write_setting(item, out);
}

static void add_override(const setting *item, strvec *assignments) {
    if (item && item->layer >= LAYER_OVERRIDE && !str_equal(item->key, "run.extends") &&
        !str_starts_with(item->key, "remote."))
        strvec_addf(assignments, "%s=%s", item->key, item->written);
}

void settings_list_overrides(const settings *s, strvec *assignments) {
    for (size_t i = 0; i < s->count; i++)
        add_override(plain_setting(&s->items[i]), assignments);
    for (size_t i = 0; i < s->host_count; i++)
        add_override(&s->host_items[i], assignments);
}
