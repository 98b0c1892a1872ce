/* What the trainer gets: its arguments, its variables and its properties file. */
#include "config/model.h"

#include "base/str.h"
#include "config/properties.h"
#include "os/path.h"

#include <string.h>

/* More than any system lets a program be started with. */
enum { MAX_FORWARDED_BYTES = 16 << 20 };

static char *forwarded_word(const char *form, const char *key, const char *value) {
    buffer word = {0};
    while (*form) {
        const char *rest = str_after(form, "{key}");
        const char *text = rest ? key : value;
        if (rest || (rest = str_after(form, "{value}"))) {
            buffer_add_text(&word, text);
            form = rest;
        } else {
            buffer_add_char(&word, *form++);
        }
        if (word.length > MAX_FORWARDED_BYTES)
            break;
    }
    return buffer_take(&word);
}

static bool add_forwarded(const settings *s, strvec *argv, errinfo *err) {
    AUTO_STRVEC forms = {0};
    if (!settings_words(s, "trainer.forward", &forms, err))
        return false;
    AUTO_FREE bool *used = review_find_used(s);
    size_t bytes = 0;
    for (size_t i = 0; forms.count && i < s->count; i++) {
        const setting *item = &s->items[i];
        const char *name = item->spec || used[i] ? NULL : model_trainer_name(s, item);
        for (size_t j = 0; name && j < forms.count; j++) {
            strvec_adopt(argv, forwarded_word(forms.items[j], name, item->value));
            bytes += strlen(argv->items[argv->count - 1]) + sizeof(char *);
            if (bytes > MAX_FORWARDED_BYTES)
                return error_usage(err,
                                   "trainer.forward adds over %d MiB of arguments; hand the "
                                   "trainer ${run.config} instead",
                                   MAX_FORWARDED_BYTES >> 20);
        }
    }
    return true;
}

bool settings_trainer_argv(const settings *s, strvec *argv, errinfo *err) {
    bool resuming = *jsonx_word(s->supplied, "run.checkpoint");
    return settings_words(s, "trainer.command", argv, err) && add_forwarded(s, argv, err) &&
           (!resuming || settings_words(s, "trainer.resumeArgs", argv, err));
}

void settings_environment(const settings *s, strvec *variables) {
    AUTO_FREE char *home = path_absolute("~", NULL);
    for (size_t i = 0; i < s->count; i++) {
        const char *name = str_after(s->items[i].key, KEYS_ENV_PREFIX);
        if (!name || !s->items[i].spec)
            continue;
        /* As in a shell's assignment. Most programs would make a folder that is named "~". */
        const char *value = s->items[i].value;
        bool from_home = str_equal(value, "~") || str_starts_with(value, "~/");
        strvec_addf(variables, "%s=%s%s", name, from_home ? home : "", value + from_home);
    }
}

void settings_write_properties(const settings *s, buffer *out) {
    for (size_t i = 0; i < s->count; i++) {
        const setting *item = &s->items[i];
        const char *name = model_trainer_name(s, item);
        if (!name || item->state != SETTING_FILLED || !settings_text(s, item->key) ||
            str_equal(item->key, "run.extends") || str_equal(item->key, "run.webhook"))
            continue;
        bool is_path = item->spec && item->spec->type == KEY_PATH;
        AUTO_FREE char *path = is_path ? settings_path(s, item->key) : NULL;
        AUTO_FREE char *value = model_as_java(item, path ? path : item->value);
        properties_write(out, name, value);
    }
}
