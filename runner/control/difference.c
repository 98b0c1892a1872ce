#include "control/difference.h"

#include "base/str.h"
#include "config/secret.h"
#include "launch/packages.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "os/random.h"
#include "os/spawn.h"
#include "snapshot/hashes.h"
#include "snapshot/store.h"
#include "status/comparison.h"
#include "store/store.h"

#include <inttypes.h>
#include <string.h>

enum { FILES_PATCHED = 200, DIFF_SECONDS = 30 };

void difference_free(run_difference *d) {
    for (size_t i = 0; i < 2; i++) {
        free(d->names[i]);
        run_code_free(&d->code[i]);
    }
    json_decref(d->settings);
    json_decref(d->packages);
    strvec_free(&d->files);
    strvec_free(&d->remarks);
    *d = (run_difference){0};
}

/* A sweep's own settings have keys without a value. */
static bool read_traits(const run *r, const settings *written, run_traits *traits, strvec *secrets,
                        errinfo *err) {
    const run_attempt *last = run_state_last_attempt(&r->state);
    AUTO_FREE char *config_path = NULL;
    settings_context context = run_context(
        r->id, r->dir, 1, last ? (int64_t)placement_gpu_total(&last->where) : 1, &config_path);
    AUTO_SETTINGS *resolved =
        run_is_sweep(r) ? settings_copy(written) : settings_resolve(written, &context, err);
    if (!resolved)
        return false;
    secret_collect(resolved, secrets);
    *traits = traits_of(written, resolved, r->id);
    return true;
}

static void compare_traits(const run_traits *a, const run_traits *b, const strvec *secrets,
                           run_difference *d) {
    AUTO_STRVEC keys = {0};
    traits_list_differences((const run_traits *[]){a, b}, 2, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        AUTO_FREE char *was = traits_show(a, keys.items[i], secrets);
        AUTO_FREE char *is = traits_show(b, keys.items[i], secrets);
        json_object_set_new_nocheck(d->settings, keys.items[i],
                                    json_pack("[oo]", jsonx_text(was), jsonx_text(is)));
    }
}

static bool compare_settings(const run *const runs[2], settings *const written[2],
                             run_difference *d, errinfo *err) {
    AUTO(traits_free) run_traits a = {0};
    AUTO(traits_free) run_traits b = {0};
    AUTO_STRVEC secrets = {0};
    if (!read_traits(runs[0], written[0], &a, &secrets, err) ||
        !read_traits(runs[1], written[1], &b, &secrets, err))
        return false;
    compare_traits(&a, &b, &secrets, d);
    return true;
}

static json_t *read_packages(const run *r) {
    for (size_t i = r->state.attempt_count; i-- > 0;) {
        AUTO_FREE char *dir = store_attempt_dir(r->dir, r->state.attempts[i].number);
        AUTO_FREE char *path = path_join(dir, "packages.json");
        json_t *stored = file_exists(path) ? store_read_json(path, NULL) : NULL;
        if (stored)
            return stored;
    }
    return NULL;
}

static void list_names(json_t *packages, const json_t *except, strvec *names) {
    const char *name = NULL;
    json_t *version = NULL;
    json_object_foreach(packages, name, version) {
        if (version && !json_object_get(except, name))
            strvec_add(names, name);
    }
}

static void compare_packages(const json_t *first, const json_t *second, run_difference *d) {
    if (!first != !second)
        strvec_addf(&d->remarks, "no packages are recorded for %s", d->names[first != NULL]);
    if (!first || !second)
        return;
    AUTO_STRVEC folders = {0};
    AUTO_STRVEC names = {0};
    jsonx_get_texts(first, "folders", &folders);
    json_t *was = json_object_get(first, "packages");
    AUTO_JSON *is =
        d->is_present ? packages_list(&folders) : json_incref(json_object_get(second, "packages"));
    list_names(was, NULL, &names);
    list_names(is, was, &names);
    strvec_sort_natural(&names);
    for (size_t i = 0; i < names.count; i++) {
        json_t *one = json_object_get(was, names.items[i]);
        json_t *other = json_object_get(is, names.items[i]);
        if (!json_equal(one, other))
            jsonx_set(d->packages, names.items[i], json_pack("[O?O?]", one, other));
    }
}

static bool compare_code(const run *const runs[2], settings *const written[2], run_difference *d,
                         errinfo *err) {
    for (size_t i = 0; i < 2; i++) {
        AUTO_SPEC spec = {0};
        code_foresee_spec(written[i], runs[i]->id, &spec);
        if (!(i && d->is_present ? code_survey(written[i], &spec, &d->code[i], err)
                                 : code_load(written[i], spec.dir, &d->code[i], err)))
            return false;
        if (!d->code[i].digest) {
            strvec_addf(&d->remarks, "%s has kept no code", d->names[i]);
            return true;
        }
    }
    snapshot_compare(&d->code[0].files, &d->code[1].files, &d->files);
    return true;
}

static settings *settings_now(const settings *then, run_difference *d) {
    errinfo err;
    settings *now = settings_reload(then, &err);
    if (!now)
        strvec_addf(&d->remarks, "the config cannot be read as it is now: %s", err.text);
    return now ? now : settings_copy(then);
}

bool difference_find(const run *a, const run *b, run_difference *d, errinfo *err) {
    *d = (run_difference){.names = {str_dup(a->id), str_dup(b ? b->id : "now")},
                          .settings = json_object(),
                          .packages = json_object(),
                          .is_present = !b};
    AUTO_SETTINGS *first = run_settings(a, err);
    AUTO_SETTINGS *second = !first ? NULL : b ? run_settings(b, err) : settings_now(first, d);
    const run *const runs[] = {a, b ? b : a};
    settings *const written[] = {first, second};
    AUTO_JSON *were = read_packages(a);
    AUTO_JSON *are = read_packages(runs[1]);
    compare_packages(were, are, d);
    return second && compare_settings(runs, written, d, err) && compare_code(runs, written, d, err);
}

json_t *difference_side_of(const run *r, errinfo *err) {
    AUTO(traits_free) run_traits traits = {0};
    AUTO_STRVEC secrets = {0};
    AUTO_SETTINGS *written = run_settings(r, err);
    if (!written || !read_traits(r, written, &traits, &secrets, err))
        return NULL;
    json_t *side = json_pack("{so*}", "packages", read_packages(r));
    traits_add_to_json(&traits, side);
    jsonx_set_text(side, "name", r->id);
    jsonx_set_text(side, "code", settings_text(written, CODE_KEY));
    jsonx_set(side, "secrets", jsonx_texts(&secrets));
    return side;
}

bool difference_of_sides(const json_t *a, const json_t *b, run_difference *d, errinfo *err) {
    *d = (run_difference){.names = {str_dup(jsonx_word(a, "name")), str_dup(jsonx_word(b, "name"))},
                          .settings = json_object(),
                          .packages = json_object()};
    AUTO(traits_free) run_traits first = traits_from_json(a);
    AUTO(traits_free) run_traits second = traits_from_json(b);
    AUTO_STRVEC secrets = {0};
    jsonx_get_texts(a, "secrets", &secrets);
    jsonx_get_texts(b, "secrets", &secrets);
    compare_traits(&first, &second, &secrets, d);
    compare_packages(json_object_get(a, "packages"), json_object_get(b, "packages"), d);
    for (size_t i = 0; i < 2; i++) {
        const char *setting = jsonx_word(i ? b : a, "code");
        if (!*setting) {
            strvec_addf(&d->remarks, "%s has kept no code", d->names[i]);
            return true;
        }
        d->code[i].digest = str_ndup(setting, strcspn(setting, ":"));
        if (!snapshot_load(d->code[i].digest, &d->code[i].files, err))
            return false;
    }
    snapshot_compare(&d->code[0].files, &d->code[1].files, &d->files);
    return true;
}

/* Writes one side of a file for `diff`, and adds its label and its path to that command. */
static bool write_side(const run_difference *d, size_t side, const snapshot_reader *reader,
                       const char *name, const char *dir, strvec *argv, errinfo *err) {
    const snapshot_entry *entry = snapshot_find(&d->code[side].files, name);
    AUTO_FREE char *path = str_format("%s/%zu", dir, side);
    AUTO_BUFFER content = {0};
    if (entry)
        strvec_addf(argv, "--label=%s/%s", d->names[side], name);
    else
        strvec_add(argv, "--label=/dev/null");
    return (!entry ||
            (side && d->is_present ? hashes_read_entry(d->code[side].root, entry, &content, err)
                                   : snapshot_read(reader, entry, &content, err))) &&
           disk_write_file(path, content.data, content.length, DISK_PRIVATE, DISK_CACHED, err);
}

static bool patch_files(const run_difference *d, const char *dir, buffer *patch, errinfo *err) {
    AUTO_SNAPSHOT_READER *first = snapshot_reader_new(&d->code[0].files);
    AUTO_SNAPSHOT_READER *second = snapshot_reader_new(&d->code[1].files);
    for (size_t i = 0; i < d->files.count && i < FILES_PATCHED; i++) {
        AUTO_STRVEC argv = {0};
        AUTO_SPAWN_RESULT result = {0};
        strvec_split(&argv, "diff -u", " ");
        if (!write_side(d, 0, first, d->files.items[i], dir, &argv, err) ||
            !write_side(d, 1, second, d->files.items[i], dir, &argv, err))
            return false;
        strvec_split(&argv, "0 1", " ");
        if (!spawn_capture(&(spawn_options){.argv = &argv, .dir = dir}, NULL, DIFF_SECONDS, &result,
                           err))
            return false;
        buffer_add(patch, result.output.data, result.output.length);
    }
    return true;
}

bool difference_write_patch(const run_difference *d, buffer *patch, errinfo *err) {
    const char *base = getenv("TMPDIR");
    AUTO_FREE char *dir =
        str_format("%s/runner-diff-%016" PRIx64, str_is_empty(base) ? "/tmp" : base, random_bits());
    if (!d->files.count)
        return true;
    if (!disk_make_dir(dir, DISK_PRIVATE_DIR, err))
        return false;
    bool ok = patch_files(d, dir, patch, err);
    disk_remove_tree(dir, NULL);
    return ok;
}
