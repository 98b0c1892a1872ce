/* Reading values out of settings. */
#include "config/model.h"

#include "base/str.h"
#include "base/workspace.h"
#include "os/path.h"
#include "os/signals.h"

/* An empty value unsets a key of runner's, but is a value to a trainer and to a variable. */
static bool is_unset(const setting *item) {
    return item->spec && item->spec->type != KEY_VERBATIM && str_is_empty(item->value);
}

const char *settings_text(const settings *s, const char *key) {
    const setting *item = model_find(s, key);
    return item && !is_unset(item) ? item->value : NULL;
}

char *settings_java_text(const settings *s, const char *key) {
    const char *text = settings_text(s, key);
    return text ? model_as_java(model_find(s, key), text) : NULL;
}

bool settings_is(const settings *s, const char *key, const char *value) {
    return str_equal(settings_text(s, key), value);
}

bool settings_sli_sets_count(const settings *s) {
    return model_find(s, "training.sli")->layer > model_find(s, "gpu.count")->layer;
}

bool settings_is_given(const settings *s, const char *key) {
    const setting *item = model_find(s, key);
    return item && item->layer > LAYER_IMPLIED && !is_unset(item) &&
           !(str_equal(key, "gpu.count") && settings_sli_sets_count(s));
}

bool settings_flag(const settings *s, const char *key) {
    return settings_is(s, key, "true");
}

opt_int settings_integer(const settings *s, const char *key) {
    const char *text = settings_text(s, key);
    const key_spec *spec = keys_find(key);
    int64_t value = 0;
    if (text && spec && spec->type == KEY_SIGNAL)
        return (opt_int){signals_parse(text) != 0, signals_parse(text)};
    return number_parse_int(text, &value) ? known_int(value) : (opt_int){0};
}

opt_real settings_real(const settings *s, const char *key) {
    double value = 0;
    return number_parse_real(settings_text(s, key), &value) ? known_real(value) : (opt_real){0};
}

void settings_list(const settings *s, const char *key, strvec *items) {
    const char *text = settings_text(s, key);
    if (text)
        strvec_split(items, text, ",");
}

char *settings_work_dir(const settings *s) {
    AUTO_FREE char *dir = path_absolute(settings_text(s, "trainer.dir"), s->folder);
    AUTO_FREE char *id = jsonx_dup_text(s->supplied, "run.id");
    if (!id || !settings_is(s, "trainer.workspace", "own"))
        return TAKE(dir);
    AUTO_FREE char *real = path_canonical(dir);
    return str_format("%s/" WORKSPACE_OWN "/%s%s", real, id, real);
}

char *settings_path(const settings *s, const char *key) {
    const char *path = settings_text(s, key);
    if (!path)
        return NULL;
    if (str_equal(key, "trainer.dir"))
        return path_absolute(path, s->folder);
    AUTO_FREE char *base = settings_work_dir(s);
    return path_absolute(path, base);
}

size_t settings_count(const settings *s) {
    return s->count;
}

settings_entry settings_entry_at(const settings *s, size_t index) {
    const setting *item = &s->items[index];
    bool is_derived = str_equal(item->key, "gpu.count") && settings_sli_sets_count(s);
    const setting *cause = is_derived ? model_find(s, "training.sli") : item;
    return (settings_entry){item->key, item->value, cause->origin, cause->layer <= LAYER_IMPLIED};
}
