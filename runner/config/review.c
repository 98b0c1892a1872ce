/* Questions about a config as a whole: what reaches the trainer, and what looks like a mistake. */
#include "config/model.h"

#include "base/str.h"
#include "config/encoding.h"
#include "config/placeholder.h"

#include <inttypes.h>
#include <string.h>

enum { WARP = 32, MAX_WARNINGS = 20 };

#define BATCH_SIZE "training.persistence.batchSize"

static const char *placeholder_text(const setting *item) {
    const key_spec *spec = model_is_deferred(item) ? keys_find(keys_target(item->key)) : item->spec;
    return spec && spec->type == KEY_SHELL ? "" : item->written;
}

/* Calls `visit` with the index of each setting that may give ${name} its value. */
static void each_source(const settings *s, const char *name, void (*visit)(size_t, void *),
                        void *state) {
    const setting *found[WHEN_COUNT + 2] = {model_referent(s, name),
                                            model_find_prefixed(s, KEYS_VARY_PREFIX, name)};
    for (size_t i = 0; i < WHEN_COUNT; i++)
        found[2 + i] = model_find_prefixed(s, keys_when_prefixes[i], name);
    for (size_t i = 0; i < COUNT_OF(found); i++) {
        if (found[i])
            visit((size_t)(found[i] - s->items), state);
    }
}

static void mark(size_t index, void *marks) {
    ((bool *)marks)[index] = true;
}

bool *review_find_used(const settings *s) {
    bool *used = mem_alloc(s->count, sizeof *used);
    for (size_t i = 0; i < s->count; i++) {
        const char *text = placeholder_text(&s->items[i]);
        for (placeholder_piece piece; placeholder_next(&text, &piece);) {
            if (*piece.name)
                each_source(s, piece.name, mark, used);
        }
    }
    return used;
}

typedef struct {
    bool everything; /* the trainer is handed the whole properties file */
    bool *reached;
    size_t *pending;
    size_t pending_count;
} reach;

static void reach_free(reach *r) {
    free(r->reached);
    free(r->pending);
}

static void enqueue(size_t index, void *state) {
    reach *r = state;
    if (!r->reached[index])
        r->pending[r->pending_count++] = index;
    r->reached[index] = true;
}

static bool is_set_in_any_branch(const settings *s, const char *key) {
    for (size_t i = 0; i < WHEN_COUNT; i++) {
        if (model_find_prefixed(s, keys_when_prefixes[i], key))
            return true;
    }
    return settings_text(s, key);
}

static reach find_reach(const settings *s) {
    static const char *const commands[] = {"trainer.command", "trainer.resumeArgs",
                                           "trainer.forward", "trainer.launcherArgs", NULL};
    reach r = {.everything = is_set_in_any_branch(s, "trainer.configFile"),
               .reached = mem_alloc(s->count, sizeof *r.reached),
               .pending = mem_alloc(s->count, sizeof *r.pending)};
    bool forwards = is_set_in_any_branch(s, "trainer.forward");
    AUTO_FREE bool *used = review_find_used(s);
    for (size_t i = 0; i < s->count; i++) {
        const char *key = keys_target(s->items[i].key);
        if (str_is_one_of(key, commands) || str_starts_with(key, KEYS_ENV_PREFIX) ||
            (forwards && !used[i] && !keys_find(key)))
            enqueue(i, &r);
    }
    while (r.pending_count) {
        const char *text = placeholder_text(&s->items[r.pending[--r.pending_count]]);
        for (placeholder_piece piece; placeholder_next(&text, &piece);) {
            r.everything |= str_equal(piece.name, "run.config");
            if (*piece.name)
                each_source(s, piece.name, enqueue, &r);
        }
    }
    return r;
}

static bool reaches(const settings *s, const reach *r, const char *key) {
    const setting *item = model_referent(s, key);
    for (size_t i = 0; !item && i < WHEN_COUNT; i++)
        item = model_find_prefixed(s, keys_when_prefixes[i], key);
    return r->everything || (item && r->reached[item - s->items]);
}

bool settings_reaches_trainer(const settings *s, const char *key) {
    AUTO(reach_free) reach r = find_reach(s);
    return reaches(s, &r, key);
}

bool settings_saves_process(const settings *s) {
    return settings_is(s, "checkpoint.method", "process");
}

bool settings_saves_on_request(const settings *s) {
    return settings_saves_process(s) || settings_integer(s, "checkpoint.signal").known;
}

bool settings_can_resume(const settings *s) {
    if (settings_saves_process(s) || s->had_resume_branch ||
        is_set_in_any_branch(s, "trainer.resumeArgs") ||
        model_has_prefix(s, keys_when_prefixes[WHEN_RESUME]) ||
        settings_integer(s, "restart.max").value > 0)
        return true;
    for (size_t i = 0; i < s->count; i++) {
        const char *text = placeholder_text(&s->items[i]);
        if (str_equal(keys_target(s->items[i].key), "run.notify"))
            continue;
        for (placeholder_piece piece; placeholder_next(&text, &piece);) {
            if (str_equal(piece.name, "run.checkpoint"))
                return true;
        }
    }
    return false;
}

static void warn_unreached(const char *origin, const char *key, const char *how, strvec *warnings) {
    strvec_addf(warnings,
                "%s: %s is %s, but nothing passes it to the trainer; put ${%s} or ${run.config} "
                "in trainer.command, unless the trainer reads RUNNER_CONFIG",
                origin, key, how, key);
}

static void review_reach(const settings *s, strvec *warnings) {
    AUTO(reach_free) reach r = find_reach(s);
    for (size_t i = 0; i < s->count && !r.everything && warnings->count < MAX_WARNINGS; i++) {
        const setting *item = &s->items[i];
        const char *key = keys_target(item->key);
        const key_spec *spec = keys_find(key);
        bool swept = str_starts_with(item->key, KEYS_VARY_PREFIX);
        if ((swept || item->layer >= LAYER_OVERRIDE) && !r.reached[i] &&
            (!spec || spec->flags & KEY_FOR_TRAINER))
            warn_unreached(item->origin, key, swept ? "swept" : "overridden", warnings);
    }
    if (!settings_is(s, "restart.onOom", "shrink"))
        return;
    const char *origin = model_find(s, "restart.onOom")->origin;
    if (!is_set_in_any_branch(s, BATCH_SIZE) &&
        !model_find_prefixed(s, KEYS_VARY_PREFIX, BATCH_SIZE))
        strvec_addf(warnings, "%s: restart.onOom = shrink has nothing to halve; set " BATCH_SIZE,
                    origin);
    else if (!reaches(s, &r, BATCH_SIZE))
        warn_unreached(origin, BATCH_SIZE, "halved when memory runs out", warnings);
}

static void review_batch_size(const setting *item, strvec *warnings) {
    int64_t size = strtoll(item->value + strspn(item->value, "\"' "), NULL, 10);
    if (size > WARP && size % WARP && size < INT32_MAX)
        strvec_addf(warnings,
                    "%s: a batch size of %" PRId64 " is not a multiple of %d, which GPUs work best "
                    "with; try %" PRId64 " or %" PRId64,
                    item->origin, size, WARP, size / WARP * WARP, (size / WARP + 1) * WARP);
}

static bool looks_pasted(const char *value) {
    if (encoding_curly_quote(value))
        return true;
    for (; *value; value++) {
        if (encoding_odd_space(value))
            return true;
    }
    return false;
}

/* `checkpoint.dir = $SCRATCH/models` would make a folder of that very name. Only variables that
 * are set count, as a password may have a dollar sign too. */
static void review_shell_variables(const setting *item, strvec *warnings) {
    for (const char *at = item->written; (at = strchr(at, '$')); at++) {
        size_t length = 0;
        while (char_is_letter(at[length + 1]) || char_is_digit(at[length + 1]) ||
               at[length + 1] == '_')
            length++;
        AUTO_FREE char *name = str_ndup(at + 1, length);
        if (length > 1 && getenv(name)) {
            strvec_addf(warnings, "%s: no shell reads %s, so $%s stays as it is; write ${env.%s}",
                        item->origin, item->key, name, name);
            return;
        }
    }
}

/* A dollar sign in quotes, or after a backslash, may be meant for a shell that the command starts.
 */
static bool is_read_by_no_shell(const setting *item) {
    const char *key = keys_target(item->key);
    const key_spec *spec = keys_find(key);
    return spec && (spec->type == KEY_PATH || str_starts_with(key, KEYS_ENV_PREFIX) ||
                    (spec->type == KEY_COMMAND && !strpbrk(item->written, "'\"\\")));
}

/* Any line is a valid property, so these would pass for keys of the trainer's without a word. */
static void review_stray_line(const setting *item, strvec *warnings) {
    const char *key = item->key;
    if (*key == '-')
        strvec_addf(warnings,
                    "%s: %s is read as a key; if it continues a command, end the line before it "
                    "with a \\ and nothing after that",
                    item->origin, key);
    else if (*key == '[' && str_ends_with(key, "]") && !*item->written)
        strvec_addf(warnings, "%s: %s starts no section; write each key in full, as in gpu.count",
                    item->origin, key);
    else if (str_equal(key, "export") && strchr(item->written, '='))
        strvec_addf(warnings, "%s: export sets no variable here; write env.NAME = VALUE",
                    item->origin);
}

static void review_globs(const setting *item, strvec *warnings) {
    AUTO_STRVEC globs = {0};
    if (!strpbrk(item->written, "'\""))
        strvec_split(&globs, item->value, ",");
    for (size_t i = 0; i < globs.count && warnings->count < MAX_WARNINGS; i++)
        if (strchr(globs.items[i], ' '))
            strvec_addf(warnings,
                        "%s: in %s, %s is one glob; put commas between several, or quotes around "
                        "a name with spaces",
                        item->origin, item->key, globs.items[i]);
}

static void review_setting(const setting *item, strvec *warnings) {
    const char *branch = keys_branch_target(item->key);
    if (str_equal(branch ? branch : item->key, BATCH_SIZE))
        review_batch_size(item, warnings);
    review_stray_line(item, warnings);
    if (str_equal(item->key, "code.exclude") || str_equal(item->key, "code.include"))
        review_globs(item, warnings);
    if (item->spec && item->spec->type == KEY_PATH && *item->value == '~' &&
        char_is_letter(item->value[1]))
        strvec_addf(warnings, "%s: in %s only ~/ means a home folder; give another user's in full",
                    item->origin, item->key);
    if (is_read_by_no_shell(item))
        review_shell_variables(item, warnings);
    if ((!item->spec || item->spec->type == KEY_VERBATIM) && !branch && looks_pasted(item->written))
        strvec_addf(warnings,
                    "%s: the value of %s has curly quotes or a no-break space, as web pages do; "
                    "the trainer gets them as they are",
                    item->origin, item->key);
}

bool settings_review(const settings *s, strvec *warnings, errinfo *err) {
    bool by_branch = model_find_prefixed(s, keys_when_prefixes[WHEN_SLI], "trainer.command") &&
                     model_find_prefixed(s, keys_when_prefixes[WHEN_SINGLE], "trainer.command");
    if (!settings_text(s, "trainer.command") && !by_branch &&
        !model_find_prefixed(s, KEYS_VARY_PREFIX, "trainer.command")) {
        error_record(err, ERROR_USAGE, 0, "trainer.command is not set, so there is nothing to run");
        return error_hint(err, "Set it in the config, or add -- COMMAND. `runner init` writes a "
                               "config to start from.");
    }
    review_reach(s, warnings);
    for (size_t i = 0; i < s->count && warnings->count < MAX_WARNINGS; i++)
        review_setting(&s->items[i], warnings);
    if (settings_real(s, "checkpoint.every").known &&
        !is_set_in_any_branch(s, "checkpoint.signal") && !settings_saves_process(s))
        strvec_addf(warnings, "%s: checkpoint.every does nothing without checkpoint.signal",
                    model_find(s, "checkpoint.every")->origin);
    return true;
}
