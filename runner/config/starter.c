#include "config/starter.h"

#include "base/str.h"
#include "config/model.h"
#include "config/properties.h"
#include "config/secret.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>

static void add_line(starter *config, const char *key, const char *value, const char *comment,
                     bool is_off) {
    for (size_t i = 0; i < config->count; i++)
        if (str_equal(config->lines[i].key, key))
            return;
    *ARRAY_ADD(config->lines, config->count) =
        (starter_line){str_dup(key), str_dup(value), str_dup(comment), is_off};
}

void starter_set(starter *config, const char *key, const char *value, const char *comment) {
    add_line(config, key, value, comment, false);
}

void starter_offer(starter *config, const char *key, const char *value, const char *comment) {
    add_line(config, key, value, comment, true);
}

static void take(starter *config, const settings *s, const setting *item, const strvec *secrets) {
    /* What names one run or its code would be wrong for the next. */
    static const char *const for_one_run[] = {
        "run.extends",   "run.after",        "run.note",          "run.tags", "code.root",
        "code.snapshot", SETTINGS_ALIAS_KEY, SETTINGS_SOURCE_KEY, NULL};
    static const char *const for_trials[] = {"run.name", "gpu.whenBusy", NULL};
    if (!item || item->layer <= s->personal_layer || item->layer <= LAYER_IMPLIED ||
        str_equal(item->origin, "recovery") || str_is_one_of(item->key, for_one_run) ||
        str_starts_with(item->key, "sweep.") ||
        (str_equal(item->origin, "sweep") && str_is_one_of(item->key, for_trials)))
        return;
    AUTO_FREE char *shown =
        secret_hide_setting(&(settings_entry){.key = item->key, .value = item->written}, secrets);
    if (str_equal(shown, item->written))
        starter_set(config, item->key, shown, NULL);
    else
        starter_offer(config, item->key, shown,
                      "This holds a secret. Put ${env.NAME} in its place.");
}

void starter_take_given(starter *config, const settings *s) {
    AUTO_STRVEC secrets = {0};
    secret_collect(s, &secrets);
    take(config, s, model_find(s, "trainer.command"), &secrets);
    for (size_t i = 0; i < s->count; i++)
        take(config, s, &s->items[i], &secrets);
}

void starter_take_example(starter *config) {
    starter_set(config, "trainer.command",
                "runner-classifier --config ${run.config} --out ${checkpoint.dir}",
                "This is the bundled example. Put your own program here.");
    starter_set(config, "trainer.resumeArgs", "--resume ${run.checkpoint}",
                "Added when a run goes on from a checkpoint. With it, a crashed run is restarted.");
    starter_offer(config, "trainer.setup", "conda activate myenv", NULL);
    starter_set(config, "training.epochs", "20", "These go to the trainer.");
    starter_set(config, "training.persistence.batchSize", "64", NULL);
    starter_set(config, "gpu.count", "1",
                "A number, or a list such as 2, 1 for as many as are free.");
    starter_set(config, "gpu.whenAbsent", "cpu", NULL);
}

static void write_properties(const starter *config, buffer *out) {
    for (const starter_line *line = config->lines; line < config->lines + config->count; line++) {
        if (line->comment || line == config->lines)
            buffer_add_char(out, '\n');
        if (line->comment)
            buffer_addf(out, "# %s\n", line->comment);
        buffer_add_text(out, line->is_off ? "#" : "");
        properties_write_for_editing(out, line->key, line->value);
    }
}

static int compare_keys(const void *left, const void *right) {
    return strcmp(((const starter_line *)left)->key, ((const starter_line *)right)->key);
}

/* Closes the groups of `from` that `to` is not in, and opens those of `to`. Returns its last part.
 */
static const char *change_groups(buffer *out, const char *from, const char *to, int *depth) {
    size_t shared = 0;
    for (size_t at = 0; from[at] && from[at] == to[at]; at++)
        shared = from[at] == '.' ? at + 1 : shared;
    for (const char *dot = from + shared; (dot = strchr(dot, '.')); dot++)
        buffer_addf(out, "%*s};\n", 2 * --*depth, "");
    const char *part = to + shared;
    for (const char *dot; (dot = strchr(part, '.')); part = dot + 1)
        buffer_addf(out, "%*s%.*s = {\n", 2 * (*depth)++, "", (int)(dot - part), part);
    return part;
}

static void write_libconfig(starter *config, buffer *out) {
    qsort(config->lines, config->count, sizeof *config->lines, compare_keys);
    const char *before = "";
    int depth = 0;
    for (const starter_line *line = config->lines; line < config->lines + config->count; line++) {
        const char *name = change_groups(out, before, line->key, &depth);
        if (line->comment)
            buffer_addf(out, "%*s# %s\n", 2 * depth, "", line->comment);
        buffer_addf(out, "%*s%s%s = \"", 2 * depth, "", line->is_off ? "#" : "", name);
        for (const char *c = line->value; *c; c++)
            buffer_addf(out, *c == '\n' ? "\\n" : strchr("\"\\", *c) ? "\\%c" : "%c", *c);
        buffer_add_text(out, "\";\n");
        before = line->key;
    }
    change_groups(out, before, "", &depth);
}

bool starter_write(starter *config, const char *path, errinfo *err) {
    if (file_exists(path))
        return error_fail(err, "%s already exists and is left as it is; give another name", path);
    AUTO_BUFFER text = {0};
    buffer_add_text(&text,
                    "# `runner help keys` lists every key. Keys that runner does not know go "
                    "to your trainer.\n");
    if (str_ends_with(path, ".cfg"))
        write_libconfig(config, &text);
    else
        write_properties(config, &text);
    AUTO_FREE char *folder = path_parent(path);
    return disk_make_dirs(folder, DISK_SHARED_DIR, err) &&
           disk_write_file(path, text.data, text.length, DISK_SHARED, DISK_EXCLUSIVE, err);
}

void starter_free(starter *config) {
    for (size_t i = 0; i < config->count; i++) {
        free(config->lines[i].key);
        free(config->lines[i].value);
        free(config->lines[i].comment);
    }
    free(config->lines);
    *config = (starter){0};
}
