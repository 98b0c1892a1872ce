#include "view/config.h"

#include "base/str.h"
#include "config/keys.h"
#include "config/properties.h"
#include "config/secret.h"
#include "text/display.h"

#include <string.h>

/* One long key or value does not push the column out for all the others. */
enum { KEY_COLUMNS = 44, VALUE_COLUMNS = 32 };

static void add_padded(buffer *out, const view_style *style, tone how, const char *text,
                       size_t columns) {
    size_t start = out->length;
    style_add(out, style, how, text);
    size_t width = display_width(buffer_text(out) + start);
    buffer_add_repeated(out, " ", (width < columns ? columns - width : 0) + 2);
}

static size_t widen(size_t columns, const char *text, size_t most) {
    size_t width = display_width(text);
    return width > columns && width <= most ? width : columns;
}

/* People paste this view into bug reports. */
static char *shown_value(const settings *s, const char *key) {
    bool is_hidden = settings_text(s, key) && str_equal(keys_target(key), "run.webhook");
    return is_hidden ? str_dup(SECRET_MASK) : settings_java_text(s, key);
}

void config_view_settings(buffer *out, const view_style *style, const settings *s) {
    size_t key_columns = 0;
    size_t value_columns = 0;
    for (size_t i = 0; i < settings_count(s); i++) {
        settings_entry entry = settings_entry_at(s, i);
        key_columns = widen(key_columns, entry.key, KEY_COLUMNS);
        value_columns = widen(value_columns, entry.value, VALUE_COLUMNS);
    }
    add_padded(out, style, TONE_BOLD, "KEY", key_columns);
    add_padded(out, style, TONE_BOLD, "VALUE", value_columns);
    style_add(out, style, TONE_BOLD, "FROM");
    buffer_add_char(out, '\n');
    for (size_t i = 0; i < settings_count(s); i++) {
        settings_entry entry = settings_entry_at(s, i);
        tone how = entry.is_default ? TONE_DIM : TONE_PLAIN;
        add_padded(out, style, how, entry.key, key_columns);
        AUTO_FREE char *value = shown_value(s, entry.key);
        add_padded(out, style, how, value ? value : "", value_columns);
        style_add(out, style, TONE_DIM, entry.origin);
        buffer_add_char(out, '\n');
    }
}

json_t *config_view_settings_json(const settings *s) {
    json_t *all = json_object();
    for (size_t i = 0; i < settings_count(s); i++) {
        settings_entry entry = settings_entry_at(s, i);
        json_t *one = json_object();
        AUTO_FREE char *value = shown_value(s, entry.key);
        jsonx_set_text(one, "value", value);
        jsonx_set_text(one, "origin", entry.origin);
        jsonx_set(one, "default", json_boolean(entry.is_default));
        jsonx_set(all, entry.key, one);
    }
    json_t *result = json_object();
    jsonx_set(result, "settings", all);
    return result;
}

json_t *config_view_source_json(const config_source *file) {
    json_t *all = json_object();
    for (size_t i = 0; i < file->count; i++)
        jsonx_set(all, file->lines[i].key, jsonx_text(file->lines[i].value));
    return all;
}

void config_view_source(buffer *out, const config_source *file) {
    AUTO_JSON *all = config_view_source_json(file);
    for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at)) {
        AUTO_FREE char *value = jsonx_dup(json_object_iter_value(at));
        properties_write(out, json_object_iter_key(at), value);
    }
}

static const char *type_name(key_type type) {
    static const char *const names[] = {
        [KEY_TEXT] = "TEXT",       [KEY_NAME] = "NAME",       [KEY_PATH] = "PATH",
        [KEY_COMMAND] = "WORDS",   [KEY_SHELL] = "SCRIPT",    [KEY_VERBATIM] = "TEXT",
        [KEY_PATTERN] = "PATTERN", [KEY_FLAG] = "true|false", [KEY_CHOICE] = "",
        [KEY_INTEGER] = "N",       [KEY_REAL] = "NUMBER",     [KEY_SIZE] = "SIZE",
        [KEY_TIME] = "TIME",       [KEY_SIGNAL] = "SIGNAL",   [KEY_COUNTS] = "N,...",
        [KEY_DEVICES] = "GPU,...", [KEY_LIST] = "TEXT,...",
    };
    return names[type];
}

const char config_view_key_rules[] =
    "A SIZE is like 512M or 12G, a TIME like 90s, 2h30m or 04:00:00.\n"
    "Any other key is the trainer's; pass.KEY hands it any KEY unchecked.\n"
    "when.sli.KEY, when.single.KEY and when.resume.KEY set KEY only with several\n"
    "GPUs, with one or none, or when continuing from a checkpoint.\n"
    "on.ALIAS.KEY sets KEY only on that host.\n"
    "Values may hold ${KEY}, ${env.NAME}, ${run.id}, ${run.dir}, ${run.config},\n"
    "${run.attempt}, ${run.gpuCount}, ${run.gpuUuids}, ${run.checkpoint},\n"
    "${after.best} and ${after.checkpoint}.\n";

void config_view_key_form(buffer *out, const key_spec *key) {
    const char *type = type_name(key->type);
    buffer_addf(out, " = %s%s%s", type, *type && key->words ? "|" : "",
                key->words ? key->words : "");
    if (key->fallback || key->otherwise)
        buffer_addf(out, "  (%s%s)", str_equal(key->otherwise, "required") ? "" : "default: ",
                    key->fallback ? key->fallback : key->otherwise);
}

static bool is_about(const key_spec *key, const char *topic) {
    const char *rest = str_after(key->name, topic);
    return key == keys_find(topic) || (rest && (*rest == '.' || str_ends_with(topic, ".")));
}

bool config_view_keys(buffer *out, const view_style *style, const char *topic) {
    bool any = false;
    for (const key_spec *key = keys_table; key < keys_table + keys_count; key++) {
        if (topic && !is_about(key, topic))
            continue;
        if (any && strncmp(key->name, key[-1].name, strcspn(key->name, ".") + 1) != 0)
            buffer_add_char(out, '\n');
        style_add(out, style, TONE_BOLD, key->name);
        config_view_key_form(out, key);
        buffer_addf(out, "\n    %s\n", key->help);
        any = true;
    }
    if (!topic)
        buffer_addf(out, "\n%s", config_view_key_rules);
    return any;
}
