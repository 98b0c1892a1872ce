#include "config/transplant.h"

#include "base/str.h"
#include "config/model.h"
#include "config/placeholder.h"
#include "os/path.h"
#include "os/proc.h"

#include <string.h>

/* Of the defaults that stay; this host's files lie just above. */
enum { LAYER_FORMER_DEFAULTS = LAYER_IMPLIED + 1, LAYERS_OF_HOST_FILES = 100 };

static bool describes_host(const char *key) {
    static const char *const prefixes[] = {"cluster.",       "gpu.",        "energy.",
                                           "env.",           "trainer.dir", "trainer.setup",
                                           "checkpoint.dir", "run.notify",  "cuda."};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (str_starts_with(key, prefixes[i]))
            return true;
    return false;
}

static json_t *trainer_values(const settings *s) {
    json_t *values = json_object();
    for (const setting *item = s->items; item < s->items + s->count; item++)
        if (!item->spec || str_equal(item->key, "trainer.command") ||
            str_starts_with(item->key, "training.") || str_starts_with(item->key, KEYS_ENV_PREFIX))
            json_object_set_new(values, item->key, jsonx_text(item->value));
    return values;
}

json_t *settings_for_move(const settings *s) {
    AUTO_FREE char *config_home = path_xdg("XDG_CONFIG_HOME", ".config");
    AUTO_FREE char *personal = path_join(config_home, "runner/defaults.properties:");
    AUTO_FREE char *home = path_canonical(path_home());
    json_t *moved = settings_to_json(s), *list = json_object_get(moved, "settings");
    /* Release 0.1.0 did not store it. */
    int64_t last = s->personal_layer;
    for (size_t i = 0; i < json_array_size(list); i++) {
        AUTO_FREE char *origin = jsonx_dup_text(json_array_get(list, i), "origin");
        int64_t layer = jsonx_get_int(json_array_get(list, i), "layer").value;
        last = str_starts_with(origin, personal) && layer > last ? layer : last;
    }
    jsonx_set_int(moved, "personal_layer", last);
    jsonx_set_text(moved, "below_home", path_below(s->folder, home));
    jsonx_set(moved, "trainer", trainer_values(s));
    return moved;
}

static void add_at(json_t *list, const json_t *entry, int64_t layer) {
    json_t *copy = json_deep_copy(entry);
    jsonx_set_int(copy, "layer", layer);
    json_array_append_new(list, copy);
}

static void add_own_files(json_t *list, const json_t *own) {
    for (size_t i = 0; i < json_array_size(own); i++) {
        int64_t layer = jsonx_get_int(json_array_get(own, i), "layer").value;
        if (layer > LAYER_IMPLIED)
            add_at(list, json_array_get(own, i), layer + 1);
    }
}

/* The run's files keep their order, above this host's. */
static void add_moved(json_t *list, const json_t *moved) {
    const json_t *entries = json_object_get(moved, "settings");
    int64_t personal = jsonx_get_int(moved, "personal_layer").value;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const char *key = jsonx_word(entry, "key");
        int64_t layer = jsonx_get_int(entry, "layer").value;
        bool is_personal = layer > LAYER_IMPLIED && layer <= personal;
        if (str_equal(key, SETTINGS_ALIAS_KEY) ||
            (is_personal && (describes_host(key) || str_starts_with(key, "remote."))))
            continue;
        bool is_lifted = layer > LAYER_IMPLIED && layer < LAYERS_OF_HOST_FILES;
        add_at(list, entry,
               is_personal ? LAYER_FORMER_DEFAULTS
               : is_lifted ? layer + LAYERS_OF_HOST_FILES
                           : layer);
    }
}

static bool has_key(const json_t *list, const char *key) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (str_equal(jsonx_word(json_array_get(list, i), "key"), key))
            return true;
    return false;
}

static void add_missing(json_t *list, const json_t *more) {
    AUTO_JSON *before = json_copy(list);
    for (size_t i = 0; i < json_array_size(more); i++)
        if (!has_key(before, jsonx_word(json_array_get(more, i), "key")))
            json_array_append(list, json_array_get(more, i));
}

static void read_variables(json_t *variables, const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = jsonx_word(json_array_get(list, i), "value");
        for (placeholder_piece piece; placeholder_next(&text, &piece);) {
            const char *name = str_after(piece.name, KEYS_ENV_PREFIX);
            if (name && getenv(name))
                jsonx_set_text(variables, name, getenv(name));
        }
    }
}

settings *settings_transplant(const json_t *moved, const json_t *client, const char *alias,
                              const strvec *assignments, errinfo *err) {
    AUTO_SETTINGS *own = settings_load(&(settings_sources){.for_another_host = true}, NULL, err);
    if (!own)
        return NULL;
    AUTO_JSON *stored = settings_to_json(own);
    AUTO_FREE char *name = str_ndup(proc_host_name(), strcspn(proc_host_name(), "."));
    json_t *list = json_array(), *hosts = json_array(), *variables = json_object();
    add_own_files(list, json_object_get(stored, "settings"));
    add_moved(list, moved);
    json_array_append_new(list, json_pack("{ss so ss si}", "key", SETTINGS_ALIAS_KEY, "value",
                                          jsonx_text(alias ? alias : name), "origin", "move",
                                          "layer", LAYER_OVERRIDE));
    add_missing(hosts, json_object_get(moved, "hosts"));
    add_missing(hosts, json_object_get(client, "hosts"));
    add_missing(hosts, json_object_get(stored, "hosts"));
    json_object_update(variables, json_object_get(moved, "variables"));
    read_variables(variables, list);
    read_variables(variables, hosts);
    jsonx_set_int(stored, "personal_layer", own->personal_layer + 1);
    jsonx_set(stored, "settings", list);
    jsonx_set(stored, "hosts", hosts);
    jsonx_set(stored, "variables", variables);
    AUTO_STRVEC warnings = {0};
    AUTO_SETTINGS *s = settings_from_json(stored, err);
    return s && settings_override_all(s, assignments, NULL, &warnings, err) ? TAKE(s) : NULL;
}

char *settings_moved_value(const json_t *moved, const char *alias, const char *key) {
    AUTO_FREE char *whole = alias ? str_format(KEYS_HOST_PREFIX "%s.%s", alias, key) : str_dup(key);
    const json_t *list = json_object_get(moved, alias ? "hosts" : "settings");
    for (size_t i = json_array_size(list); i > 0; i--)
        if (str_equal(jsonx_word(json_array_get(list, i - 1), "key"), whole))
            return jsonx_dup_text(json_array_get(list, i - 1), "value");
    return NULL;
}

void settings_list_trainer_changes(const settings *s, const json_t *moved, strvec *keys) {
    AUTO_JSON *now = trainer_values(s);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(now, key, value) {
        if (!json_equal(value, json_object_get(json_object_get(moved, "trainer"), key)))
            strvec_add(keys, key);
    }
}
