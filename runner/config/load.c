/* Stacks the layers: the files, what they extend, and the command line. */
#include "config/model.h"

#include "base/str.h"
#include "base/utf8.h"
#include "config/placeholder.h"
#include "config/properties.h"
#include "config/source.h"
#include "config/value.h"
#include "config/words.h"
#include "os/file.h"
#include "os/path.h"
#include "text/quote.h"

#include <string.h>
#include <unistd.h>

enum { MAX_TOTAL_BYTES = 4 * SOURCE_MAX_BYTES };

static const char *const override_origins[] = {"command line", "sweep", "recovery"};

typedef struct {
    settings *s;
    strvec *warnings;
    strvec reading; /* the files that are open, outermost first, by their canonical names */
    int64_t layer;
    size_t files, bytes;
} loader;

static bool load_file(loader *l, const char *path, errinfo *err);

/* A later attempt, started from any shell, must mean the same folders as the first. */
static void keep_variables(settings *s, const char *text) {
    for (placeholder_piece piece; placeholder_next(&text, &piece);) {
        const char *name = str_after(piece.name, KEYS_ENV_PREFIX);
        if (name && getenv(name) && utf8_is_valid(name, strlen(name)) &&
            !json_object_get(s->variables, name))
            jsonx_set_text(s->variables, name, getenv(name));
    }
}

static setting *add_checked(settings *s, const char *key, const char *value, const char *origin,
                            int64_t layer, strvec *warnings, errinfo *err) {
    if (!keys_check(key, origin, warnings, err)) {
        error_prepend(err, "%s", origin);
        return NULL;
    }
    keep_variables(s, value);
    return (keys_host_target(key) ? hosts_add : model_add)(s, key, value, origin, layer);
}

static bool add_override(settings *s, const char *key, const char *value, settings_override layer,
                         strvec *warnings, errinfo *err) {
    bool is_pattern = str_equal(keys_target(keys_unconditional(key)), "score.pattern");
    AUTO_FREE char *pattern = is_pattern ? properties_undouble(value) : NULL;
    return add_checked(s, key, pattern ? pattern : value, override_origins[layer],
                       s->override_layer + layer, warnings, err);
}

/* No setting is known yet, so only variables can stand in these names. */
static bool list_extended(const char *value, strvec *names, errinfo *err) {
    AUTO_FREE char *cleaned = value_clean(keys_find("run.extends"), value);
    AUTO_BUFFER filled = {0};
    const char *text = cleaned;
    for (placeholder_piece piece; placeholder_next(&text, &piece);) {
        const char *name = str_after(piece.name, KEYS_ENV_PREFIX);
        const char *variable = name ? getenv(name) : NULL;
        if (*piece.name && !variable)
            return error_usage(err, "run.extends cannot use ${%s}, only variables that are set",
                               piece.name);
        if (filled.length > SOURCE_MAX_BYTES)
            return error_usage(err, "run.extends expands to over the limit of %d MiB",
                               SOURCE_MAX_BYTES >> 20);
        buffer_add(&filled, variable ? variable : piece.text,
                   variable ? strlen(variable) : piece.length);
    }
    strvec_split(names, buffer_text(&filled), ",");
    return true;
}

static bool load_extended(loader *l, const char *value, const char *origin, const char *folder,
                          errinfo *err) {
    AUTO_STRVEC names = {0};
    if (!list_extended(value, &names, err))
        return error_wrap(err, "%s", origin);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_absolute(names.items[i], folder);
        AUTO_FREE char *canonical = path_canonical(path);
        if (strvec_contains(&l->reading, canonical))
            return error_usage(err, "%s: run.extends goes in a cycle: %s is already being read",
                               origin, names.items[i]);
        if (!file_exists(path))
            return error_usage(err, "%s: run.extends names %s, but there is no %s", origin,
                               names.items[i], path);
        const char *below = path_below(path, l->s->folder);
        if (!load_file(l, str_is_empty(below) ? path : below, err))
            return false;
    }
    return true;
}

static bool load_parents(loader *l, const char *path, const config_source *file, errinfo *err) {
    const source_line *extends = NULL;
    for (size_t i = 0; i < file->count; i++) {
        if (str_equal(file->lines[i].key, "run.extends"))
            extends = &file->lines[i];
    }
    if (!extends)
        return true;
    AUTO_FREE char *folder = path_parent(path);
    strvec_adopt(&l->reading, path_canonical(path));
    bool ok = load_extended(l, extends->value, extends->origin, folder, err);
    l->reading.count--;
    free(TAKE(l->reading.items[l->reading.count]));
    return ok;
}

static bool load_file(loader *l, const char *path, errinfo *err) {
    AUTO_SOURCE file = {0};
    if (!source_read(path, &file, err))
        return false;
    l->bytes += file.bytes;
    if (++l->files > SOURCE_MAX_FILES || l->bytes > MAX_TOTAL_BYTES)
        return error_usage(err, "%s: run.extends brings in over the limit of %d files or %d MiB",
                           path, SOURCE_MAX_FILES, MAX_TOTAL_BYTES >> 20);
    if (!load_parents(l, path, &file, err))
        return false;
    if (l->s->count + l->s->host_count + file.count > SOURCE_MAX_KEYS)
        return error_usage(err, "%s: over the limit of %d keys in all", path, SOURCE_MAX_KEYS);
    l->layer++;
    for (size_t i = 0; i < file.count; i++) {
        const source_line *line = &file.lines[i];
        const char *value = line->meant ? line->meant : line->value;
        setting *added =
            add_checked(l->s, line->key, value, line->origin, l->layer, l->warnings, err);
        if (!added)
            return false;
        if (line->meant && properties_is_trainers(line->key) && !str_equal(value, line->value)) {
            size_t quote = !str_starts_with(line->value, value);
            AUTO_FREE char *before = str_ndup(line->value, quote);
            model_surround(added, before, line->value + quote + strlen(value));
        }
    }
    return true;
}

static bool load_files(loader *l, const settings_sources *sources, errinfo *err) {
    AUTO_FREE char *config_home = path_xdg("XDG_CONFIG_HOME", ".config");
    AUTO_FREE char *personal = path_join(config_home, "runner/defaults.properties");
    if (file_exists(personal) && !load_file(l, personal, err))
        return false;
    l->s->personal_layer = l->layer;
    if (file_exists("runner.properties") && !load_file(l, "runner.properties", err))
        return false;
    const char *extends =
        sources->assignments ? strvec_lookup(sources->assignments, "run.extends") : NULL;
    if (extends && !load_extended(l, extends, override_origins[SETTINGS_COMMAND_LINE], ".", err))
        return false;
    return !sources->config || load_file(l, sources->config, err);
}

static bool load_assignments(loader *l, const strvec *assignments, errinfo *err) {
    for (size_t i = 0; assignments && i < assignments->count; i++) {
        const char *text = assignments->items[i];
        const char *equals = strchr(text, '=');
        AUTO_FREE char *padded = str_ndup(text, equals ? (size_t)(equals - text) : 0);
        const char *key = str_trim(padded);
        if (!equals || !*key)
            return error_usage(err, "expected KEY=VALUE, without spaces, but got %s", text);
        if (!add_override(l->s, key, equals + 1, SETTINGS_COMMAND_LINE, l->warnings, err))
            return false;
    }
    return true;
}

/* Whether a placeholder typed after `--` is runner's, and not one for an `sh -c` there. */
static bool is_meant_for_runner(const settings *s, const char *name) {
    size_t word = 0;
    while (char_is_letter(name[word]) || char_is_digit(name[word]) || name[word] == '_')
        word++;
    bool known = model_referent(s, name) || model_find_prefixed(s, KEYS_VARY_PREFIX, name);
    for (size_t i = 0; i < WHEN_COUNT; i++)
        known = known || model_find_prefixed(s, keys_when_prefixes[i], name);
    return *name && (known || name[word] == '.');
}

static bool load_command(loader *l, const strvec *command, errinfo *err) {
    if (!command || !command->count)
        return true;
    AUTO_STRVEC words = {0};
    for (size_t i = 0; i < command->count; i++) {
        buffer word = {0};
        const char *text = command->items[i];
        for (placeholder_piece piece; placeholder_next(&text, &piece);) {
            if (str_starts_with(piece.text, "${") && !is_meant_for_runner(l->s, piece.name))
                buffer_add_char(&word, '$');
            buffer_add(&word, piece.text, piece.length);
        }
        strvec_adopt(&words, buffer_take(&word));
    }
    AUTO_BUFFER line = {0};
    quote_shell_words(&line, &words);
    return add_override(l->s, "trainer.command", buffer_text(&line), SETTINGS_COMMAND_LINE,
                        l->warnings, err);
}

/* The script that an interpreter is given, else the program. */
static const char *main_word(const strvec *words) {
    static const char *const interpreters[] = {"sh",   "bash", "java",     "Rscript", "julia",
                                               "perl", "node", "torchrun", NULL};
    const char *program = words->count ? path_name(words->items[0]) : "";
    if (!str_starts_with(program, "python") && !str_is_one_of(program, interpreters))
        return program;
    for (size_t i = 1; i < words->count && !str_equal(words->items[i], "-c"); i++) {
        const char *word = words->items[i];
        if (*word != '-' && !char_is_digit(*word))
            return path_name(word);
    }
    return program;
}

static void imply_name(settings *s, const char *config) {
    AUTO_STRVEC words = {0};
    const setting *command = model_find(s, "trainer.command");
    if (!config && command)
        words_split(command->written, &words, NULL);
    const char *file = config ? path_name(config) : main_word(&words);
    const char *dot = strrchr(file, '.');
    AUTO_FREE char *stem = str_ndup(file, dot && dot > file ? (size_t)(dot - file) : strlen(file));
    AUTO_FREE char *name = value_safe_name(stem);
    model_add(s, "run.name", name, "default", LAYER_IMPLIED);
}

settings *settings_load(const settings_sources *sources, strvec *warnings, errinfo *err) {
    AUTO_FREE char *folder = getcwd(NULL, 0);
    if (!folder) {
        error_record(err, ERROR_USAGE, errno, "paths start at the current folder, which is gone");
        error_append(err, "If it has been made anew, enter it again: cd \"$PWD\"");
        return NULL;
    }
    AUTO_SETTINGS *s = model_new(folder);
    AUTO_STRVEC unwanted = {0};
    loader l = {.s = s, .warnings = warnings ? warnings : &unwanted, .layer = LAYER_IMPLIED};
    bool ok = load_files(&l, sources, err) && load_assignments(&l, sources->assignments, err);
    strvec_free(&l.reading);
    if (!ok)
        return NULL;
    model_add_defaults(s);
    hosts_imply_alias(s);
    hosts_apply(s);
    if (!load_command(&l, sources->command, err))
        return NULL;
    model_settle(s);
    imply_name(s, sources->config);
    model_settle(s);
    ok = sources->for_another_host ? fill_for_another_host(s, err) : resolve_check(s, err);
    return ok ? TAKE(s) : NULL;
}

bool settings_assign(settings *s, const char *key, const char *value, settings_override layer,
                     errinfo *err) {
    AUTO_SETTINGS *changed = settings_copy(s);
    AUTO_STRVEC warnings = {0};
    if (!add_override(changed, key, value, layer, &warnings, err))
        return false;
    hosts_apply(changed);
    if (!resolve_check(changed, err))
        return false;
    settings old = *s;
    *s = *changed;
    *changed = old;
    return true;
}

bool settings_override_all(settings *s, const strvec *assignments, const strvec *command,
                           strvec *warnings, errinfo *err) {
    loader l = {.s = s, .warnings = warnings};
    if (strvec_lookup(assignments, "run.extends"))
        return error_usage(err, "run.extends cannot change, since no file is read again");
    if (!load_assignments(&l, assignments, err))
        return false;
    hosts_apply(s);
    if (!load_command(&l, command, err))
        return false;
    model_settle(s);
    return resolve_check(s, err);
}

/* The config is the file that was read last. */
static char *find_config(const settings *s) {
    const setting *top = NULL;
    for (const setting *item = s->items; item < s->items + s->count; item++)
        if (item->layer > LAYER_IMPLIED && item->layer < LAYER_HOST &&
            (!top || item->layer > top->layer))
            top = item;
    const char *colon = top ? strrchr(top->origin, ':') : NULL;
    return colon ? str_ndup(top->origin, (size_t)(colon - top->origin)) : NULL;
}

settings *settings_reload(const settings *s, errinfo *err) {
    if (chdir(s->folder) != 0) {
        (void)error_system(err, "cannot enter %s", s->folder);
        return NULL;
    }
    AUTO_FREE char *config = find_config(s);
    AUTO_SETTINGS *now = model_new(s->folder);
    AUTO_STRVEC unwanted = {0};
    loader l = {.s = now, .warnings = &unwanted, .layer = LAYER_IMPLIED};
    json_object_update(now->variables, s->variables);
    bool ok = load_files(&l, &(settings_sources){.config = config}, err);
    strvec_free(&l.reading);
    for (const setting *item = s->items; item < s->items + s->count; item++)
        if ((item->layer >= LAYER_OVERRIDE || item->layer == LAYER_IMPLIED) && !item->is_from_host)
            model_add(now, item->key, item->written, item->origin, item->layer);
    for (const setting *item = s->host_items; item < s->host_items + s->host_count; item++)
        if (item->layer >= LAYER_OVERRIDE)
            hosts_add(now, item->key, item->written, item->origin, item->layer);
    model_add_defaults(now);
    hosts_apply(now);
    return ok && resolve_check(now, err) ? TAKE(now) : NULL;
}
