#include "config/cfg.h"

#include "base/str.h"
#include "config/cfg_prepare.h"
#include "config/encoding.h"
#include "config/keys.h"
#include "text/quote.h"

#include <libconfig.h>
#include <string.h>

typedef struct {
    const cfg_prepared *prepared;
    buffer key;
    config_source *out;
} walk;

static bool add_setting(walk *w, const config_setting_t *setting, errinfo *err);

static const config_setting_t *child_at(const config_setting_t *parent, unsigned index) {
    return config_setting_get_elem(parent, index);
}

/* Numbers were turned into strings, so there are only two kinds. */
static const char *scalar_text(const config_setting_t *setting) {
    if (config_setting_type(setting) == CONFIG_TYPE_BOOL)
        return config_setting_get_bool(setting) ? "true" : "false";
    const char *text = config_setting_get_string(setting);
    return text ? text : "";
}

static bool add_value(walk *w, const config_setting_t *setting, const char *value, errinfo *err) {
    size_t line = config_setting_source_line(setting);
    const char *file = cfg_prepared_locate(w->prepared, &line);
    return source_add(w->out, buffer_text(&w->key), value, file, line, err);
}

static bool add_child(walk *w, const char *name, const config_setting_t *child, errinfo *err) {
    size_t length = w->key.length;
    buffer_addf(&w->key, "%s%s", length ? "." : "", name);
    bool ok = add_setting(w, child, err);
    buffer_truncate(&w->key, length);
    return ok;
}

static bool add_group(walk *w, const config_setting_t *group, errinfo *err) {
    const config_setting_t *subgroup = NULL;
    for (unsigned i = 0; (subgroup = child_at(group, i)); i++) {
        const config_setting_t *member = NULL;
        for (unsigned j = 0; (member = child_at(subgroup, j)); j++) {
            if (!add_child(w, config_setting_name(member), member, err))
                return false;
        }
    }
    return true;
}

static bool add_numbered(walk *w, const config_setting_t *list, errinfo *err) {
    const config_setting_t *item = NULL;
    for (unsigned i = 0; (item = child_at(list, i)); i++) {
        AUTO_FREE char *number = str_format("%u", i);
        if (!add_child(w, number, item, err))
            return false;
    }
    return true;
}

/* The items of a command are its words. */
static bool add_list(walk *w, const config_setting_t *list, errinfo *err) {
    AUTO_STRVEC items = {0};
    const config_setting_t *item = NULL;
    for (unsigned i = 0; (item = child_at(list, i)); i++) {
        if (config_setting_is_aggregate(item))
            return add_numbered(w, list, err);
        strvec_add(&items, scalar_text(item));
    }
    const char *key = buffer_text(&w->key);
    const key_spec *spec = keys_find(keys_unconditional(key));
    AUTO_BUFFER words = {0};
    if (spec && spec->type == KEY_COMMAND) {
        quote_shell_words(&words, &items);
        return add_value(w, list, buffer_text(&words), err);
    }
    AUTO_FREE char *joined = strvec_join(&items, ",");
    return add_value(w, list, joined, err);
}

static bool add_setting(walk *w, const config_setting_t *setting, errinfo *err) {
    if (config_setting_is_group(setting))
        return add_group(w, setting, err);
    if (config_setting_is_aggregate(setting))
        return add_list(w, setting, err);
    return add_value(w, setting, scalar_text(setting), err);
}

bool cfg_parse(const char *name, const char *text, config_source *out, errinfo *err) {
    AUTO(cfg_prepared_free) cfg_prepared prepared = {0};
    if (!cfg_prepare(name, text, &prepared, err))
        return false;
    AUTO(config_destroy) config_t config;
    config_init(&config);
    if (!config_read_string(&config, buffer_text(&prepared.text))) {
        size_t line = (size_t)config_error_line(&config);
        const char *file = cfg_prepared_locate(&prepared, &line);
        return error_usage(err, "%s:%zu: %s (read as libconfig)", file, line,
                           config_error_text(&config));
    }
    walk w = {.prepared = &prepared, .out = out};
    bool ok = add_group(&w, config_root_setting(&config), err);
    buffer_free(&w.key);
    return ok;
}

static const char *skip_spaces(const char *text, bool across_lines) {
    for (;;) {
        bool plain = char_is_space(*text) && (across_lines || *text != '\n');
        size_t size = plain ? 1 : encoding_odd_space(text);
        if (!size)
            return text;
        text += size;
    }
}

/* What follows `NAME = {` or `NAME = ( {`, or NULL. */
static const char *after_group_start(const char *line) {
    size_t length = cfg_name_length(line);
    const char *at = skip_spaces(line + length, false);
    if (*at == '=' || *at == ':')
        at++;
    at = skip_spaces(at, true);
    if (*at == '(')
        at = skip_spaces(at + 1, true);
    return length && *at == '{' ? skip_spaces(at + 1, false) : NULL;
}

/* A property's value may be in braces too, as in `sizes = {a: 1}`. So a group that starts and goes
 * on in one line counts only in a file without dotted keys. */
bool cfg_opens_group(const char *text) {
    bool inline_group = false;
    bool dotted_key = false;
    for (const char *line = skip_spaces(text, true); *line;
         line = skip_spaces(line + strcspn(line, "\n"), true)) {
        const char *inside = after_group_start(line);
        if (inside && strchr("\n#/", *inside))
            return true;
        size_t length = inside ? cfg_name_length(inside) : 0;
        if (length) {
            char next = *skip_spaces(inside + length, false);
            inline_group |= next == '=' || next == ':';
        }
        length = cfg_name_length(line);
        dotted_key |= length && line[length] == '.' && char_is_letter(line[length + 1]);
    }
    return inline_group && !dotted_key;
}
