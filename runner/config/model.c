#include "config/model.h"

#include "base/str.h"

#include <string.h>

enum { SHOWN_VALUE = 120 };

settings *model_new(const char *folder) {
    settings *s = mem_alloc(1, sizeof *s);
    s->folder = str_dup(folder);
    s->variables = json_object();
    s->override_layer = LAYER_OVERRIDE;
    return s;
}

void model_free_setting(setting *item) {
    if (item->beneath)
        model_free_setting(item->beneath);
    free(item->beneath);
    free(item->key);
    free(item->written);
    free(item->before);
    free(item->after);
    free(item->origin);
    free(item->value);
}

void settings_free(settings **s) {
    if (!*s)
        return;
    for (size_t i = 0; i < (*s)->count; i++)
        model_free_setting(&(*s)->items[i]);
    for (size_t i = 0; i < (*s)->host_count; i++)
        model_free_setting(&(*s)->host_items[i]);
    free((*s)->host_items);
    free((*s)->items);
    free((*s)->folder);
    json_decref((*s)->variables);
    json_decref((*s)->supplied);
    free(*s);
    *s = NULL;
}

settings *settings_copy(const settings *s) {
    settings *copy = model_new(s->folder);
    json_object_update(copy->variables, s->variables);
    copy->supplied = json_incref(s->supplied);
    copy->had_resume_branch = s->had_resume_branch;
    copy->personal_layer = s->personal_layer;
    copy->override_layer = s->override_layer;
    for (size_t i = 0; i < s->count; i++)
        model_add_copy(copy, &s->items[i], true);
    for (size_t i = 0; i < s->host_count; i++)
        *ARRAY_ADD(copy->host_items, copy->host_count) =
            model_copy_setting(&s->host_items[i], false);
    return copy;
}

setting model_copy_setting(const setting *item, bool with_value) {
    setting copy = *item;
    copy.key = str_dup(item->key);
    copy.written = str_dup(item->written);
    copy.before = str_dup(item->before);
    copy.after = str_dup(item->after);
    copy.origin = str_dup(item->origin);
    copy.value = with_value ? str_dup(item->value) : NULL;
    copy.state = with_value ? item->state : SETTING_FRESH;
    if (item->beneath) {
        copy.beneath = mem_alloc(1, sizeof *copy.beneath);
        *copy.beneath = model_copy_setting(item->beneath, false);
    }
    return copy;
}

void model_add_copy(settings *s, const setting *item, bool with_value) {
    *ARRAY_ADD(s->items, s->count) = model_copy_setting(item, with_value);
    s->settled = s->count;
}

setting *model_add(settings *s, const char *key, const char *written, const char *origin,
                   int64_t layer) {
    setting added = {.key = str_dup(key),
                     .written = str_dup(written),
                     .origin = str_dup(origin),
                     .layer = layer,
                     .order = s->count,
                     .spec = keys_find(key)};
    setting *item = ARRAY_ADD(s->items, s->count);
    *item = added;
    return item;
}

void model_surround(setting *item, const char *before, const char *after) {
    str_replace(&item->before, before);
    str_replace(&item->after, after);
}

char *model_as_java(const setting *item, const char *value) {
    return str_format("%s%s%s", item->before ? item->before : "", value,
                      item->after ? item->after : "");
}

/* Each key's winner comes first. */
static int compare_settings(const void *left, const void *right) {
    const setting *a = left;
    const setting *b = right;
    int by_key = strcmp(a->key, b->key);
    if (by_key)
        return by_key;
    if (a->layer != b->layer)
        return a->layer > b->layer ? -1 : 1;
    return a->order > b->order ? -1 : a->order < b->order;
}

void model_add_defaults(settings *s) {
    for (size_t i = 0; i < keys_count; i++) {
        if (keys_table[i].fallback)
            model_add(s, keys_table[i].name, keys_table[i].fallback, "default", LAYER_DEFAULT);
    }
}

void model_settle(settings *s) {
    if (s->settled == s->count)
        return;
    qsort(s->items, s->count, sizeof *s->items, compare_settings);
    /* A fresh array, since ARRAY_ADD infers the capacity from the count. */
    setting *winners = NULL;
    size_t count = 0;
    for (size_t i = 0; i < s->count; i++) {
        if (count && strcmp(winners[count - 1].key, s->items[i].key) == 0) {
            model_free_setting(&s->items[i]);
        } else {
            s->items[i].order = 0;
            *ARRAY_ADD(winners, count) = s->items[i];
        }
    }
    free(s->items);
    s->items = winners;
    s->count = s->settled = count;
}

/* The first setting whose key is not before this one. */
static setting *lower_bound(const settings *s, const char *key) {
    size_t low = 0;
    for (size_t high = s->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(s->items[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < s->count ? &s->items[low] : NULL;
}

setting *model_find(const settings *s, const char *key) {
    setting *item = lower_bound(s, key);
    return item && strcmp(item->key, key) == 0 ? item : NULL;
}

bool model_has_prefix(const settings *s, const char *prefix) {
    const setting *item = lower_bound(s, prefix);
    return item && str_starts_with(item->key, prefix);
}

setting *model_find_prefixed(const settings *s, const char *prefix, const char *key) {
    AUTO_BUFFER whole = {0};
    buffer_add_text(&whole, prefix);
    buffer_add_text(&whole, key);
    return model_find(s, buffer_text(&whole));
}

bool model_is_deferred(const setting *item) {
    return keys_target(item->key) != item->key;
}

setting *model_referent(const settings *s, const char *name) {
    setting *item = model_find(s, name);
    if (item && item->spec)
        return model_is_deferred(item) ? NULL : item;
    setting *passed = model_find_prefixed(s, KEYS_PASS_PREFIX, name);
    if (passed && (!item || passed->layer >= item->layer))
        return passed;
    return item && !model_is_deferred(item) ? item : NULL;
}

const char *model_trainer_name(const settings *s, const setting *item) {
    if (model_is_deferred(item))
        return NULL;
    const char *name = str_after(item->key, KEYS_PASS_PREFIX);
    if (name) {
        const setting *plain = model_find(s, name);
        return plain && !plain->spec && plain->layer > item->layer ? NULL : name;
    }
    const setting *passed = model_find_prefixed(s, KEYS_PASS_PREFIX, item->key);
    return passed && (item->spec || passed->layer >= item->layer) ? NULL : item->key;
}

bool model_blame(const setting *item, errinfo *err) {
    bool is_long = strnlen(item->written, SHOWN_VALUE + 1) > SHOWN_VALUE;
    return error_wrap(err, "%s: %.*s = %.*s%s", item->origin, SHOWN_VALUE, item->key, SHOWN_VALUE,
                      item->written, is_long ? "..." : "");
}

const char *settings_folder(const settings *s) {
    return s->folder;
}
