#include "status/comparison.h"

#include "base/str.h"
#include "config/secret.h"
#include "config/words.h"
#include "os/file.h"
#include "run/labels.h"
#include "status/outputs.h"

#include <math.h>
#include <string.h>

static bool is_option(const char *word) {
    const char *name = word + strspn(word, "-");
    return name > word && name <= word + 2 && char_is_letter(*name);
}

/* As Hydra takes them: lr=0.1, +model.depth=4. */
static bool is_assignment(const char *word) {
    const char *name = word + strspn(word, "+");
    const char *end = name;
    while (char_is_letter(*end) || char_is_digit(*end) || (*end && strchr("_./@", *end)))
        end++;
    return char_is_letter(*name) && *end == '=';
}

static bool is_script(const char *word) {
    return str_ends_with(word, ".py") || str_ends_with(word, ".sh");
}

/* An option that comes twice has both values. */
static void add_option(json_t *options, const char *name, const char *value) {
    AUTO_FREE char *before = jsonx_dup_text(options, name);
    AUTO_FREE char *both = before ? str_format("%s %s", before, value) : str_dup(value);
    json_object_set_new_nocheck(options, name, jsonx_text(both));
}

/* Takes the option at words[at] with the values after it, and returns the index of the next. */
static size_t take_option(const strvec *words, size_t at, json_t *options) {
    const char *word = words->items[at++];
    AUTO_FREE char *name = str_ndup(word, strcspn(word, "="));
    size_t first = at;
    if (word[strlen(name)]) {
        add_option(options, name, word + strlen(name) + 1);
        return at;
    }
    for (; at < words->count && !is_option(words->items[at]) && !is_script(words->items[at]) &&
           !str_equal(words->items[at], "--") && (at == first || !is_assignment(words->items[at]));
         at++)
        add_option(options, name, words->items[at]);
    if (at == first)
        add_option(options, name, "true");
    return at;
}

/* The text after `sh -c` is taken apart too, where it is one plain command. */
static void split_options(const strvec *words, json_t *options, strvec *rest, bool is_inner) {
    for (size_t at = 0; at < words->count;) {
        const char *word = words->items[at];
        bool names_program = at && at + 1 < words->count && (at == 1 || !rest->count) &&
                             (str_equal(word, "-c") || str_equal(word, "-m"));
        AUTO_STRVEC inner = {0};
        if (names_program) {
            strvec_add(rest, word);
            if (!is_inner && str_ends_with(words->items[0], "sh") &&
                words_split(words->items[at + 1], &inner, NULL))
                split_options(&inner, options, rest, true);
            else
                strvec_add(rest, words->items[at + 1]);
            at += 2;
        } else if (at && (is_option(word) || is_assignment(word))) {
            at = take_option(words, at, options);
        } else {
            strvec_add(rest, words->items[at++]);
        }
    }
}

static void add_options(run_traits *traits) {
    AUTO_FREE char *command = jsonx_dup_text(traits->values, "trainer.command");
    AUTO_JSON *options = json_object();
    AUTO_STRVEC words = {0};
    AUTO_STRVEC rest = {0};
    if (command && words_split(command, &words, NULL))
        split_options(&words, options, &rest, false);
    traits->bare_command = words.count ? strvec_join(&rest, " ") : TAKE(command);
    json_object_update_missing(traits->values, options);
}

/* Placeholders for variables are filled, as nothing else shows what they held. */
run_traits traits_of(const settings *written, const settings *resolved, const char *id) {
    run_traits traits = {.values = json_object()};
    AUTO_JSON *positions = json_object();
    for (size_t i = 0; i < settings_count(written); i++)
        json_object_set_new_nocheck(positions, settings_entry_at(written, i).key,
                                    json_integer((json_int_t)i));
    for (size_t i = 0; i < settings_count(resolved); i++) {
        settings_entry used = settings_entry_at(resolved, i);
        opt_int position = jsonx_get_int(positions, used.key);
        settings_entry typed =
            position.known ? settings_entry_at(written, (size_t)position.value) : used;
        bool is_open = str_equal(typed.origin, used.origin) && strstr(typed.value, "${");
        AUTO_FREE char *value = !is_open ? str_dup(used.value)
                                : strstr(typed.value, "${env.")
                                    ? str_substitute(used.value, id, "${run.id}")
                                    : str_dup(typed.value);
        json_object_set_new_nocheck(traits.values, used.key, jsonx_text(value));
        if (!used.is_default)
            strvec_add(&traits.given, used.key);
    }
    add_options(&traits);
    return traits;
}

bool traits_read(const run *r, run_traits *traits, strvec *secrets, errinfo *err) {
    AUTO_SETTINGS *written = run_settings(r, err);
    AUTO_SETTINGS *resolved = written ? run_resolved_settings(r, err) : NULL;
    if (!resolved)
        return false;
    secret_collect(resolved, secrets);
    *traits = traits_of(written, resolved, r->id);
    return true;
}

void traits_add_to_json(const run_traits *traits, json_t *object) {
    if (traits->values)
        json_object_set(object, "values", traits->values);
    jsonx_set(object, "given", jsonx_texts(&traits->given));
    jsonx_set_text(object, "bare_command", traits->bare_command);
}

run_traits traits_from_json(const json_t *object) {
    json_t *values = json_object_get(object, "values");
    run_traits traits = {.values = json_is_object(values) ? json_incref(values) : NULL,
                         .bare_command = jsonx_dup_text(object, "bare_command")};
    if (traits.values)
        jsonx_get_texts(object, "given", &traits.given);
    return traits;
}

void traits_free(run_traits *traits) {
    json_decref(traits->values);
    strvec_free(&traits->given);
    free(traits->bare_command);
    *traits = (run_traits){0};
}

static const char *value_of(const run_traits *traits, const char *key) {
    return str_equal(key, "trainer.command")
               ? traits->bare_command
               : json_string_value(json_object_get(traits->values, key));
}

/* Whether `key` has, in each run, what `other` has there, or without `other` what the first has. */
static bool agrees(const run_traits *const *all, size_t count, const char *key, const char *other) {
    const run_traits *first = NULL;
    for (size_t i = 0; i < count; i++) {
        first = first && first->values ? first : all[i];
        if (all[i]->values && !str_equal(value_of(all[i], key),
                                         other ? value_of(all[i], other) : value_of(first, key)))
            return false;
    }
    return true;
}

static bool is_remarkable(const char *key) {
    static const char *const elsewhere[] = {"run.name",    "run.tags",      "run.note",
                                            "run.extends", "code.snapshot", NULL};
    return !str_is_one_of(key, elsewhere) && !str_starts_with(key, "remote.") &&
           !str_starts_with(key, "sweep.vary.");
}

void traits_list_differences(const run_traits *const *all, size_t count, strvec *keys) {
    AUTO_JSON *seen = json_object();
    AUTO_STRVEC named = {0};
    AUTO_STRVEC options = {0};
    for (size_t i = 0; i < count; i++) {
        const char *key = NULL;
        json_t *value = NULL;
        json_object_foreach(all[i]->values, key, value) {
            if (!json_object_get(seen, key) && is_remarkable(key) && !agrees(all, count, key, NULL))
                strvec_add(*key == '-' ? &options : &named, key);
            json_object_set_nocheck(seen, key, value);
        }
    }
    strvec_sort_natural(&named);
    strvec_sort_natural(&options);
    strvec_extend(keys, &named);
    for (size_t i = 0; i < options.count; i++) {
        bool repeats = false;
        for (size_t k = 0; !repeats && k < named.count; k++)
            repeats = agrees(all, count, options.items[i], named.items[k]);
        if (!repeats)
            strvec_add(keys, options.items[i]);
    }
}

char *traits_show(const run_traits *traits, const char *key, const strvec *secrets) {
    AUTO_FREE char *value = jsonx_dup_text(traits->values, key);
    return secret_hide_setting(&(settings_entry){.key = key, .value = value}, secrets);
}

bool comparison_has_score(const run_summary *s) {
    return s->metric && s->best.known && isfinite(s->best.value);
}

int comparison_order(const run_summary *a, const run_summary *b) {
    if (!comparison_has_score(a) || !comparison_has_score(b))
        return comparison_has_score(a) == comparison_has_score(b)
                   ? str_compare_natural(a->id, b->id)
                   : comparison_has_score(b) - comparison_has_score(a);
    if (!str_equal(a->metric, b->metric))
        return str_compare_natural(b->metric, a->metric);
    if (a->maximise.value != b->maximise.value)
        return a->maximise.value ? -1 : 1;
    if (a->best.value == b->best.value)
        return str_compare_natural(a->id, b->id);
    return (a->best.value > b->best.value) == (a->maximise.value != 0) ? -1 : 1;
}

static int by_score(const void *a, const void *b) {
    return comparison_order(&((const compared_run *)a)->summary,
                            &((const compared_run *)b)->summary);
}

/* Unknown for a run that was not observed. */
static opt_int measure_files(const run *r) {
    AUTO_OBSERVATION seen = {0};
    outputs_observe(r, &seen);
    opt_int bytes = {.known = seen.loaded};
    for (size_t i = 0; i < seen.file_count; i++)
        if (observed_file_is_written(&seen.files[i]) && !seen.files[i].is_symlink &&
            observed_file_stands(&seen.files[i]))
            bytes.value += file_size(seen.files[i].path);
    return bytes;
}

static void add_run(comparison *c, run_summary *summary) {
    compared_run *entry = ARRAY_ADD(c->runs, c->count);
    entry->summary = *summary;
    *summary = (run_summary){0};
    AUTO_RUN r = {0};
    errinfo err;
    if (!run_open(&r, entry->summary.id, &err) ||
        !traits_read(&r, &entry->traits, &c->secrets, &err)) {
        strvec_addf(&c->warnings, "%s: %s", entry->summary.id, err.text);
        return;
    }
    AUTO_LABELS labels = labels_read(r.dir);
    entry->tags = strvec_join(&labels.tags, ",");
    entry->bytes = measure_files(&r);
}

bool comparison_gather(comparison *c, const strvec *ids, errinfo *err) {
    if (ids->count > COMPARISON_MAX_RUNS)
        return error_usage(err, "up to %d runs can be compared, and these are %zu; name fewer",
                           COMPARISON_MAX_RUNS, ids->count);
    AUTO_SUMMARY_LIST runs = status_of_these(ids);
    for (size_t i = 0; i < runs.count; i++)
        add_run(c, &runs.items[i]);
    comparison_finish(c);
    return true;
}

void comparison_finish(comparison *c) {
    if (c->count)
        qsort(c->runs, c->count, sizeof *c->runs, by_score);
    AUTO_FREE const run_traits **all = mem_alloc(c->count, sizeof(run_traits *));
    for (size_t i = 0; i < c->count; i++)
        all[i] = &c->runs[i].traits;
    traits_list_differences(all, c->count, &c->keys);
}

void comparison_free(comparison *c) {
    for (size_t i = 0; i < c->count; i++) {
        summary_free(&c->runs[i].summary);
        traits_free(&c->runs[i].traits);
        free(c->runs[i].tags);
        json_decref(c->runs[i].json);
    }
    free(c->runs);
    strvec_free(&c->keys);
    strvec_free(&c->secrets);
    strvec_free(&c->warnings);
    *c = (comparison){0};
}
