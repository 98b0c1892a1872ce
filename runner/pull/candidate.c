#include "pull/candidate.h"

#include "base/str.h"
#include "os/path.h"

#include <string.h>

enum { SHOWN = 5 };

void candidate_list_free(candidate_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        candidate *item = &list->items[i];
        free(item->run);
        free(item->name);
        free(item->path);
        free(item->sha256);
        free(item->version);
    }
    free(list->items);
    free(list->note);
    free(list->run);
    free(list->empty);
    *list = (candidate_list){0};
}

json_t *candidate_list_to_json(const candidate_list *list) {
    json_t *items = json_array();
    for (size_t i = 0; i < list->count; i++) {
        const candidate *item = &list->items[i];
        json_t *object = json_pack("{sb sb}", "packed", item->packed, "finished", item->finished);
        jsonx_set_text(object, "run", item->run);
        jsonx_set_text(object, "name", item->name);
        jsonx_set_text(object, "path", item->path);
        jsonx_set_text(object, "sha256", item->sha256);
        jsonx_set_text(object, "version", item->version);
        json_array_append_new(items, object);
    }
    json_t *value = json_pack("{so sb}", "checkpoints", items, "ended", list->ended);
    jsonx_set_text(value, "note", list->note);
    jsonx_set_text(value, "run", list->run);
    jsonx_set_text(value, "empty", list->empty);
    return value;
}

bool candidate_list_from_json(const json_t *value, candidate_list *list, errinfo *err) {
    const json_t *items = json_object_get(value, "checkpoints");
    bool whole = json_is_array(items);
    for (size_t i = 0; whole && i < json_array_size(items); i++) {
        const json_t *object = json_array_get(items, i);
        candidate *item = ARRAY_ADD(list->items, list->count);
        *item = (candidate){jsonx_dup_text(object, "run"),     jsonx_dup_text(object, "name"),
                            jsonx_dup_text(object, "path"),    jsonx_dup_text(object, "sha256"),
                            jsonx_dup_text(object, "version"), jsonx_get_flag(object, "packed"),
                            jsonx_get_flag(object, "finished")};
        whole = item->name && item->path && item->version;
    }
    list->note = jsonx_dup_text(value, "note");
    list->run = jsonx_dup_text(value, "run");
    list->empty = jsonx_dup_text(value, "empty");
    list->ended = jsonx_get_flag(value, "ended");
    return (whole && (list->count || list->empty)) ||
           error_fail(err, "its list of checkpoints lacks a field");
}

bool candidate_name_matches(const char *name, const char *wanted) {
    size_t spare = strlen(name) - strlen(wanted);
    return str_ends_with(name, wanted) && (spare == 0 || name[spare - 1] == '/');
}

void candidate_add_near_names(errinfo *err, const char *wanted, const strvec *names) {
    const char *nearest[SHOWN] = {0};
    size_t distances[SHOWN] = {0};
    size_t count = 0;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = path_name(names->items[i]);
        size_t distance = str_edit_distance(name, path_name(wanted));
        size_t at = 0;
        while (at < count && distances[at] <= distance && !str_equal(nearest[at], name))
            at++;
        if (at == SHOWN || (at < count && str_equal(nearest[at], name)))
            continue;
        count += count < SHOWN;
        memmove(&nearest[at + 1], &nearest[at], (count - at - 1) * sizeof *nearest);
        memmove(&distances[at + 1], &distances[at], (count - at - 1) * sizeof *distances);
        nearest[at] = name;
        distances[at] = distance;
    }
    AUTO_BUFFER text = {0};
    for (size_t i = 0; i < count; i++)
        buffer_addf(&text, "%s%s", i ? ", " : "", nearest[i]);
    if (count)
        error_append(err, "The nearest names: %s", text.data);
}

char *candidate_explain_miss(const char *wanted, const char *place, const strvec *names) {
    errinfo miss;
    error_fail(&miss, "there is no checkpoint named %s in %s", wanted, place);
    candidate_add_near_names(&miss, wanted, names);
    return str_dup(miss.text);
}

char *candidate_explain_choice(const char *wanted, const strvec *places,
                               const char *how_to_choose) {
    if (places->count < 2)
        return NULL;
    AUTO_BUFFER text = {0};
    buffer_addf(&text, "Taking the newest %s, from %s; there is also one in ", wanted,
                places->items[0]);
    for (size_t i = 1; i < places->count && i <= SHOWN; i++)
        buffer_addf(&text, "%s%s", i > 1 ? ", " : "", places->items[i]);
    if (places->count > SHOWN + 1)
        buffer_addf(&text, " and %zu more", places->count - SHOWN - 1);
    buffer_addf(&text, " (%s).", how_to_choose);
    return buffer_take(&text);
}
