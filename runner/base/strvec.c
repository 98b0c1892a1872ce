#include "base/strvec.h"

#include "base/buffer.h"
#include "base/str.h"

#include <string.h>

void strvec_free(strvec *v) {
    for (size_t i = 0; i < v->count; i++)
        free(v->items[i]);
    free(v->items);
    *v = (strvec){0};
}

void strvec_adopt(strvec *v, char *text) {
    if (v->count + 2 > v->capacity) {
        v->capacity = v->capacity * 2 + 8;
        v->items = mem_resize(v->items, v->capacity, sizeof *v->items);
    }
    v->items[v->count++] = text;
    v->items[v->count] = NULL;
}

void strvec_add(strvec *v, const char *text) {
    strvec_adopt(v, str_dup(text));
}

void strvec_addf(strvec *v, const char *format, ...) {
    buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_vaddf(&text, format, args);
    va_end(args);
    strvec_adopt(v, buffer_take(&text));
}

void strvec_extend(strvec *v, const strvec *more) {
    for (size_t i = 0; i < more->count; i++)
        strvec_add(v, more->items[i]);
}

bool strvec_contains(const strvec *v, const char *text) {
    for (size_t i = 0; i < v->count; i++)
        if (str_equal(v->items[i], text))
            return true;
    return false;
}

void strvec_split(strvec *v, const char *text, const char *separators) {
    while (*text) {
        size_t length = strcspn(text, separators);
        AUTO_FREE char *piece = str_ndup(text, length);
        const char *trimmed = str_trim(piece);
        if (*trimmed)
            strvec_add(v, trimmed);
        text += length + (text[length] != '\0');
    }
}

char *strvec_join(const strvec *v, const char *separator) {
    buffer joined = {0};
    for (size_t i = 0; i < v->count; i++) {
        buffer_add_text(&joined, i ? separator : "");
        buffer_add_text(&joined, v->items[i]);
    }
    return buffer_take(&joined);
}

static int compare_items(const void *a, const void *b) {
    return str_compare_natural(*(char *const *)a, *(char *const *)b);
}

void strvec_sort_natural(strvec *v) {
    if (v->count > 1)
        qsort(v->items, v->count, sizeof *v->items, compare_items);
}

static char **find_assignment(const strvec *v, const char *name) {
    size_t length = strlen(name);
    for (size_t i = 0; i < v->count; i++)
        if (strncmp(v->items[i], name, length) == 0 && v->items[i][length] == '=')
            return &v->items[i];
    return NULL;
}

const char *strvec_lookup(const strvec *v, const char *name) {
    char **slot = find_assignment(v, name);
    return slot ? *slot + strlen(name) + 1 : NULL;
}

void strvec_assign(strvec *v, const char *name, const char *value) {
    AUTO_FREE char *assignment = str_format("%s=%s", name, value);
    char **slot = find_assignment(v, name);
    if (slot)
        str_replace(slot, assignment);
    else
        strvec_add(v, assignment);
}

void strvec_unset(strvec *v, const char *name) {
    char **slot = find_assignment(v, name);
    if (slot)
        str_replace(slot, name);
    else if (!strvec_contains(v, name))
        strvec_add(v, name);
}
