/* Fills placeholders and brings values into plain form. Each setting is filled once, on demand. */
#include "config/model.h"

#include "base/str.h"
#include "config/placeholder.h"
#include "config/source.h"
#include "config/value.h"
#include "config/words.h"
#include "os/path.h"
#include "text/quote.h"

#include <string.h>

enum { MAX_DEPTH = 200, MAX_FILLED_BYTES = 4 * SOURCE_MAX_BYTES };

typedef struct {
    const settings *s;
    fill_mode mode;
    size_t bytes; /* that placeholders have brought in so far */
    const setting *chain[MAX_DEPTH];
    size_t depth;
    bool blamed; /* the error already names a line */
} filler;

/* A setting's text as it is being filled. */
typedef struct {
    const setting *item;
    buffer text;
    bool open;
} draft;

static bool fill_setting(filler *f, setting *item, errinfo *err);

static bool add_value(filler *f, draft *d, const char *value, errinfo *err) {
    size_t length = strlen(value);
    f->bytes += length;
    if (f->bytes > MAX_FILLED_BYTES)
        return error_usage(err, "placeholders expand to over the limit of %d MiB",
                           MAX_FILLED_BYTES >> 20);
    buffer_add(&d->text, value, length);
    return true;
}

static bool add_setting(filler *f, draft *d, setting *named, errinfo *err) {
    if (!fill_setting(f, named, err))
        return false;
    d->open |= named->state == SETTING_OPEN;
    if (d->open || !named->spec || named->spec->type != KEY_PATH)
        return add_value(f, d, named->value, err);
    setting *folder = model_find(f->s, "trainer.dir");
    setting *workspace = named == folder ? NULL : model_find(f->s, "trainer.workspace");
    if (!fill_setting(f, folder, err) || (workspace && !fill_setting(f, workspace, err)))
        return false;
    d->open |= folder->state == SETTING_OPEN ||
               (workspace && !f->s->supplied && !str_equal(workspace->value, "project"));
    AUTO_FREE char *path = settings_path(f->s, named->key);
    return add_value(f, d, path ? path : "", err);
}

static char *find_variable(const settings *s, const char *name) {
    char *kept = jsonx_dup_text(s->variables, name);
    return kept ? kept : str_dup(getenv(name));
}

static bool is_of_earlier_run(const char *name) {
    return str_equal(name, "after.best") || str_equal(name, "after.checkpoint");
}

/* A key of the trainer's may have the name of one that a later release added. */
static bool is_supplied(const settings *s, const char *name) {
    const setting *after = is_of_earlier_run(name) ? model_find(s, "run.after") : NULL;
    return keys_is_supplied(name) || str_equal(name, "training.sli") ||
           (after && *after->written && !model_referent(s, name));
}

static bool refuse_unknown(const filler *f, const char *name, errinfo *err) {
    const key_spec *near = keys_near_miss(keys_table, keys_count, name);
    if (str_starts_with(name, KEYS_ENV_PREFIX))
        return error_usage(err, "the variable in ${%s} is not set; export it first", name);
    if (model_find_prefixed(f->s, KEYS_VARY_PREFIX, name))
        return error_usage(err,
                           "${%s} has values only in a sweep; use `runner sweep`, or add %s=VALUE",
                           name, name);
    if (keys_find(name) || is_of_earlier_run(name))
        return error_usage(err, "${%s} has no value; set %s", name,
                           keys_find(name) ? name : "run.after");
    if (near)
        return error_usage(err, "unknown placeholder ${%s}; did you mean ${%s}?", name, near->name);
    error_record(err, ERROR_USAGE, 0, "unknown placeholder ${%s}", name);
    return error_hint(err,
                      "Set that key, or write ${env.NAME} for a variable or $${ for a plain ${.");
}

static bool add_placeholder(filler *f, draft *d, const placeholder_piece *piece, errinfo *err) {
    const char *name = piece->name;
    if (is_supplied(f->s, name)) {
        AUTO_FREE char *value = jsonx_dup_text(f->s->supplied, name);
        d->open |= !value;
        return !value || add_value(f, d, value, err);
    }
    const char *variable = str_after(name, KEYS_ENV_PREFIX);
    setting *named = model_referent(f->s, name);
    /* env.PATH = bin:${env.PATH} means the variable, not itself. */
    if (named && !(variable && named == d->item))
        return add_setting(f, d, named, err);
    AUTO_FREE char *value = variable ? find_variable(f->s, variable) : NULL;
    if (value)
        return add_value(f, d, value, err);
    if (f->mode == FILL_WRITTEN ||
        (f->mode == FILL_PROBE && model_find_prefixed(f->s, KEYS_VARY_PREFIX, name)))
        d->open = true;
    else if (d->item->spec)
        return refuse_unknown(f, name, err);
    buffer_add(&d->text, piece->text, piece->length);
    return true;
}

static bool add_filled(filler *f, draft *d, const char *text, errinfo *err) {
    for (placeholder_piece piece; placeholder_next(&text, &piece);) {
        if (piece.is_unclosed && d->item->spec)
            return error_usage(
                err,
                "a ${ is not followed by a name of up to %d bytes and }; write $${ for a plain ${",
                PLACEHOLDER_MAX_NAME);
        if (!*piece.name)
            buffer_add(&d->text, piece.text, piece.length);
        else if (!add_placeholder(f, d, &piece, err))
            return false;
    }
    return true;
}

static bool add_words(filler *f, draft *d, strvec *words, errinfo *err) {
    AUTO_STRVEC written = {0};
    if (!words_split(d->item->written, &written, err))
        return false;
    for (size_t i = 0; i < written.count; i++) {
        if (!add_filled(f, d, written.items[i], err))
            return false;
        strvec_adopt(words, buffer_take(&d->text));
    }
    return true;
}

static bool check_command(const setting *item, const strvec *words, errinfo *err) {
    const char *first = words->count ? words->items[0] : "";
    size_t name = strspn(first, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (str_equal(item->key, "trainer.command") && name && first[name] == '=')
        return error_usage(err,
                           "only a shell sets a variable that way; add the key env.%.*s, or "
                           "use sh -c",
                           (int)name, first);
    if (str_equal(item->key, "trainer.forward") && words->count &&
        !strstr(item->written, "{value}"))
        return error_usage(err, "it needs {value}, as in --{key}={value}");
    return true;
}

/* Leaves the plain value in the draft, unless that is open. */
static bool compose(filler *f, draft *d, errinfo *err) {
    const setting *item = d->item;
    const key_spec *spec = item->spec;
    if (!spec)
        return add_filled(f, d, item->written, err);
    if (spec->type == KEY_COMMAND) {
        AUTO_STRVEC words = {0};
        if (!add_words(f, d, &words, err))
            return false;
        quote_shell_words(&d->text, &words);
        return check_command(item, &words, err);
    }
    AUTO_FREE char *cleaned = value_clean(spec, item->written);
    if (spec->type == KEY_SHELL)
        buffer_add_text(&d->text, cleaned);
    else if (!add_filled(f, d, cleaned, err))
        return false;
    if (d->open)
        return true;
    /* A number may have come, with its quotes or its note, from a key of the trainer's. */
    AUTO_FREE char *filled = buffer_take(&d->text);
    AUTO_FREE char *bare = spec->type >= KEY_FLAG ? value_clean(spec, filled) : TAKE(filled);
    AUTO_FREE char *plain = value_plain(spec, bare, err);
    buffer_add_text(&d->text, plain ? plain : "");
    return plain;
}

static bool compose_gpu_count(filler *f, draft *d, errinfo *err) {
    setting *sli = model_find(f->s, "training.sli");
    if (!fill_setting(f, sli, err))
        return false;
    d->open = sli->state == SETTING_OPEN;
    buffer_add_text(&d->text, str_equal(sli->value, "auto")   ? "2, 1"
                              : str_equal(sli->value, "true") ? "2"
                                                              : "1");
    return true;
}

static bool refuse_cycle(const filler *f, const setting *item, errinfo *err) {
    AUTO_BUFFER cycle = {0};
    for (size_t i = 0; i < f->depth; i++) {
        if (cycle.length || f->chain[i] == item)
            buffer_addf(&cycle, "%.80s -> ", f->chain[i]->key);
    }
    return error_usage(err, "placeholders go in a cycle: %s%s; write $${ for a plain ${",
                       buffer_text(&cycle), item->key);
}

/* Arguments for resuming may use keys that only when.resume sets. */
static bool is_idle(const filler *f, const setting *item) {
    return model_is_deferred(item) ||
           (f->s->supplied && str_equal(item->key, "trainer.resumeArgs") &&
            !*jsonx_word(f->s->supplied, "run.checkpoint"));
}

static bool fill_setting(filler *f, setting *item, errinfo *err) {
    if (item->state == SETTING_FILLING)
        return refuse_cycle(f, item, err);
    if (item->state != SETTING_FRESH)
        return true;
    if (f->depth == MAX_DEPTH)
        return error_usage(err, "placeholders nest over the limit of %d deep, or go in a cycle",
                           MAX_DEPTH);
    item->state = SETTING_FILLING;
    f->chain[f->depth++] = item;
    draft d = {.item = item, .open = is_idle(f, item)};
    bool is_derived = str_equal(item->key, "gpu.count") && settings_sli_sets_count(f->s);
    bool ok = d.open || (is_derived ? compose_gpu_count(f, &d, err) : compose(f, &d, err));
    f->depth--;
    item->state = d.open ? SETTING_OPEN : SETTING_FILLED;
    str_replace(&item->value, d.open ? item->written : buffer_text(&d.text));
    buffer_free(&d.text);
    if (ok || f->blamed)
        return ok;
    f->blamed = true;
    return model_blame(item, err);
}

bool fill_settings(settings *s, fill_mode mode, errinfo *err) {
    filler f = {.s = s, .mode = mode};
    for (size_t i = 0; i < s->count; i++) {
        if (!fill_setting(&f, &s->items[i], err))
            return false;
    }
    return true;
}

bool fill_for_another_host(settings *s, errinfo *err) {
    filler f = {.s = s, .mode = FILL_WRITTEN};
    for (size_t i = 0; i < s->count; i++)
        s->items[i].state = SETTING_FRESH;
    for (size_t i = 0; i < s->count; i++) {
        if (str_starts_with(s->items[i].key, "remote.") && !fill_setting(&f, &s->items[i], err))
            return false;
    }
    for (size_t i = 0; i < s->count; i++)
        fill_setting(&f, &s->items[i], NULL);
    return true;
}

bool settings_words(const settings *s, const char *key, strvec *words, errinfo *err) {
    const setting *item = model_find(s, key);
    if (!item)
        return true;
    filler f = {.s = s, .mode = s->supplied ? FILL_ATTEMPT : FILL_WRITTEN};
    draft d = {.item = item};
    bool ok = add_words(&f, &d, words, err);
    buffer_free(&d.text);
    return ok || model_blame(item, err);
}
