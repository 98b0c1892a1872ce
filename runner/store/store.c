#include "store/store.h"

#include "base/str.h"
#include "base/version.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "store/index.h"
#include "store/retry.h"

#include <inttypes.h>
#include <string.h>

enum { JSON_FILE_LIMIT = 256 << 20 };

static char *home_path(const char *folder, const char *name) {
    AUTO_FREE char *home = store_home();
    return str_format("%s/%s/%s", home, folder, name);
}

char *store_run_dir(const char *id) {
    return home_path("runs", id);
}

char *store_attempt_dir(const char *run_dir, int64_t attempt) {
    return str_format("%s/attempts/%" PRId64, run_dir, attempt);
}

char *store_node_dir(const char *run_dir, int64_t attempt, size_t node) {
    return str_format("%s/attempts/%" PRId64 "/node-%zu", run_dir, attempt, node);
}

char *store_log_path(const char *run_dir, int64_t attempt, size_t node, size_t rank) {
    AUTO_FREE char *dir = store_node_dir(run_dir, attempt, node);
    return str_format("%s/rank-%zu.log", dir, rank);
}

/* The highest N among names of the form PREFIX + N, with `wanted` holding for the whole name. */
static int64_t highest_number(const strvec *names, const char *prefix,
                              bool (*wanted)(const char *)) {
    int64_t highest = 0;
    for (size_t i = 0; i < names->count; i++) {
        const char *digits = str_after(names->items[i], prefix);
        int64_t number = 0;
        if (number_parse_int(digits, &number) && number > highest && number < INT32_MAX &&
            (!wanted || wanted(names->items[i])))
            highest = number;
    }
    return highest;
}

/* ids/NAME holds an empty file named after the last number given out. */
static int64_t last_number_given(const char *name) {
    AUTO_FREE char *dir = home_path("ids", name);
    AUTO_STRVEC numbers = {0};
    file_list(dir, &numbers, NULL);
    return highest_number(&numbers, "", NULL);
}

char *store_peek_id(const char *name, store_id_filter is_taken, const void *context) {
    for (int64_t number = last_number_given(name) + 1;; number++) {
        AUTO_FREE char *id = str_format("%s-%" PRId64, name, number);
        AUTO_FREE char *dir = store_run_dir(id);
        if (!file_exists(dir) && !(is_taken && is_taken(context, id)))
            return TAKE(id);
    }
}

static bool note_number_given(const char *name, const char *number, errinfo *err) {
    AUTO_FREE char *dir = home_path("ids", name);
    AUTO_FREE char *mark = path_join(dir, number);
    AUTO_STRVEC numbers = {0};
    if (!disk_make_dirs(dir, DISK_PRIVATE_DIR, err) || !disk_touch(mark, err))
        return false;
    file_list(dir, &numbers, NULL);
    for (size_t i = 0; i < numbers.count; i++) {
        AUTO_FREE char *older = path_join(dir, numbers.items[i]);
        if (str_compare_natural(numbers.items[i], number) < 0)
            disk_remove(older, NULL);
    }
    return true;
}

char *store_take_id(const char *name, store_id_filter is_taken, const void *context, errinfo *err) {
    AUTO_FREE char *runs = home_path("runs", "");
    if (!disk_make_dirs(runs, DISK_PRIVATE_DIR, err))
        return NULL;
    for (;;) {
        AUTO_FREE char *id = store_peek_id(name, is_taken, context);
        AUTO_FREE char *dir = store_run_dir(id);
        errinfo refusal;
        if (!note_number_given(name, id + strlen(name) + 1, err))
            return NULL;
        /* Of several that want one id at once, mkdir picks the winner. */
        if (disk_make_dir(dir, DISK_PRIVATE_DIR, &refusal))
            return TAKE(id);
        if (refusal.system != EEXIST) {
            error_fail(err, "%s", refusal.text);
            return NULL;
        }
    }
}

bool store_write_json(const char *path, const json_t *value, errinfo *err) {
    AUTO_BUFFER text = {0};
    jsonx_dump_pretty(&text, value);
    return disk_write_file(path, text.data, text.length, DISK_PRIVATE, DISK_DURABLE, err);
}

json_t *store_read_json(const char *path, errinfo *err) {
    AUTO_BUFFER text = {0};
    if (!retry_read_file(path, JSON_FILE_LIMIT, &text, err))
        return NULL;
    json_t *value = jsonx_parse(text.data, text.length, err);
    if (!value)
        error_wrap(err, "%s is damaged", path);
    return value;
}

bool store_write_manifest(const char *run_dir, json_t *manifest, errinfo *err) {
    AUTO_FREE char *path = path_join(run_dir, "run.json");
    jsonx_set_int(manifest, "format", STORE_FORMAT);
    jsonx_set_text(manifest, "release", RUNNER_VERSION);
    return store_write_json(path, manifest, err);
}

json_t *store_read_manifest(const char *run_dir, errinfo *err) {
    AUTO_FREE char *path = path_join(run_dir, "run.json");
    AUTO_JSON *manifest = store_read_json(path, err);
    if (!manifest)
        return NULL;
    opt_int format = jsonx_get_int(manifest, "format");
    if (!format.known) {
        error_fail(err, "%s is damaged: it names no format", path);
        return NULL;
    }
    if (format.value > STORE_FORMAT) {
        error_fail(err,
                   "%s was written by a newer runner (format %" PRId64
                   "; this one reads up to %d). Upgrade runner to open it.",
                   path_name(run_dir), format.value, STORE_FORMAT);
        return NULL;
    }
    return TAKE(manifest);
}

bool store_has_run(const char *id) {
    AUTO_FREE char *dir = store_run_dir(id);
    AUTO_FREE char *manifest = path_join(dir, "run.json");
    return *id && *id != '.' && !strchr(id, '/') && !file_is_absent(manifest);
}

bool store_list(strvec *ids) {
    AUTO_FREE char *runs = home_path("runs", "");
    AUTO_STRVEC names = {0};
    if (!file_list(runs, &names, NULL))
        return errno == ENOENT;
    for (size_t i = 0; i < names.count; i++)
        if (names.items[i][0] != '.')
            strvec_adopt(ids, TAKE(names.items[i]));
    return true;
}

char *store_newest_named(const char *name) {
    AUTO_FREE char *last = str_format("%s-%" PRId64, name, last_number_given(name));
    if (store_has_run(last))
        return TAKE(last);
    AUTO_FREE char *prefix = str_format("%s-", name);
    AUTO_STRVEC ids = {0};
    store_list(&ids);
    int64_t number = highest_number(&ids, prefix, store_has_run);
    return number ? str_format("%s%" PRId64, prefix, number) : NULL;
}

bool store_remove(const char *id, errinfo *err) {
    AUTO_FREE char *dir = store_run_dir(id);
    AUTO_FREE char *hidden_name = str_format(".%s.removed", id);
    AUTO_FREE char *hidden = store_run_dir(hidden_name);
    if (!disk_remove_tree(hidden, err) || !disk_rename(dir, hidden, err))
        return false;
    index_forget(id);
    return disk_remove_tree(hidden, err);
}
