#include "control/code.h"

#include "base/str.h"
#include "base/workspace.h"
#include "checkpoint/names.h"
#include "control/provenance.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "queue/queue.h"
#include "snapshot/store.h"
#include "snapshot/take.h"
#include "status/outputs.h"
#include "store/store.h"

#include <string.h>

enum { FILES_NAMED = 8, MOST_WORDS = 1000, MOST_LEVELS = 255 };

void run_code_free(run_code *code) {
    free(code->root);
    free(code->work);
    free(code->digest);
    snapshot_free(&code->files);
    select_report_free(&code->report);
    *code = (run_code){0};
}

char *run_code_setting(const run_code *code) {
    const char *below = path_below(code->work, code->root);
    size_t levels = *below != '\0';
    for (; *below; below++)
        levels += *below == '/';
    return levels ? str_format("%s:%zu", code->digest, levels) : str_format("%s", code->digest);
}

bool code_load(const settings *s, const char *dir, run_code *code, errinfo *err) {
    const char *named = settings_text(s, CODE_KEY);
    *code = (run_code){.work = path_canonical(dir)};
    code->root = str_dup(code->work);
    if (!named)
        return true;
    int64_t levels = 0;
    const char *colon = named + strcspn(named, ":");
    if (*colon && (!number_parse_int(colon + 1, &levels) || levels > MOST_LEVELS))
        return error_usage(err, CODE_KEY ": '%.80s' is not DIGEST or DIGEST:N", named);
    for (; levels > 0; levels--) {
        AUTO_FREE char *parent = path_parent(code->root);
        str_replace(&code->root, parent);
    }
    code->digest = str_ndup(named, (size_t)(colon - named));
    return snapshot_load(code->digest, &code->files, err);
}

bool code_has_file(const settings *s, const char *dir, const char *path) {
    AUTO_RUN_CODE code = {0};
    AUTO_FREE char *real = path_canonical(path);
    const char *below = code_load(s, dir, &code, NULL) ? path_below(real, code.root) : NULL;
    return below && snapshot_find(&code.files, below);
}

/* As /usr/bin/python3, which makes no project of /usr for a run that is started in /. */
static bool is_installed(const char *program) {
    return *program == '/' && strstr(program, "/bin/") && !provenance_is_script_name(program);
}

static void split_command(const strvec *argv, strvec *words) {
    for (size_t i = 0; i < argv->count && words->count < MOST_WORDS; i++) {
        const char *equals = strchr(argv->items[i], '=');
        if (i && str_equal(argv->items[i - 1], "-c"))
            strvec_split(words, argv->items[i], " \t\n;&|\"'=");
        else if (i && str_equal(argv->items[i - 1], "-m"))
            strvec_adopt(words, str_substitute(argv->items[i], ".", "/"));
        else if (i || !is_installed(argv->items[i]))
            strvec_add(words, argv->items[i]);
        if (equals)
            strvec_add(words, equals + 1);
    }
}

void code_list_named(const strvec *argv, const char *dir, strvec *paths) {
    AUTO_STRVEC words = {0};
    split_command(argv, &words);
    for (size_t i = 0; i < words.count && i < MOST_WORDS; i++) {
        AUTO_FREE char *path = path_absolute(words.items[i], dir);
        AUTO_FREE char *module = str_format("%s.py", path);
        if (*words.items[i] && (file_exists(path) || file_exists(module)))
            strvec_adopt(paths, path_canonical(file_exists(path) ? path : module));
    }
}

char *code_name_files(const strvec *paths) {
    buffer text = {0};
    for (size_t i = 0; i < paths->count && i < FILES_NAMED; i++)
        buffer_addf(&text, "%s%s", i ? ", " : "", paths->items[i]);
    if (paths->count > FILES_NAMED)
        buffer_addf(&text, " and %zu more", paths->count - FILES_NAMED);
    return buffer_take(&text);
}

static bool is_in_environment(const char *program) {
    AUTO_FREE char *bin = path_parent(program);
    AUTO_FREE char *venv = path_join(bin, "../pyvenv.cfg");
    AUTO_FREE char *conda = path_join(bin, "../conda-meta");
    return file_exists(venv) || file_exists(conda);
}

/* A program that trainer.build made is the run's code too, though git ignores it. */
static void list_programs(const attempt_spec *spec, select_rules *rules) {
    AUTO_FREE char *found = spec->argv.count ? spec_find_program(spec) : NULL;
    AUTO_FREE char *program = found ? path_canonical(found) : NULL;
    if (program && !is_in_environment(program))
        strvec_add(&rules->programs, program);
    for (size_t i = 0; i < rules->named.count; i++)
        if (provenance_is_script_name(rules->named.items[i]))
            strvec_add(&rules->programs, rules->named.items[i]);
}

/* Without a checkout, `python ../train.py` shows where the project begins. */
static char *find_root(const char *work, const strvec *programs) {
    char *root = select_find_root(work);
    for (size_t i = 0; i < programs->count; i++) {
        AUTO_FREE char *folder = path_parent(programs->items[i]);
        if (path_below(root, folder) && provenance_is_script_name(programs->items[i]))
            str_replace(&root, folder);
    }
    return root;
}

typedef struct {
    select_rules rules;
    recent_outputs outputs;
} code_search;

static void code_search_free(code_search *search) {
    select_rules_free(&search->rules);
    recent_outputs_free(&search->outputs);
}

static bool begin_search(const settings *s, const attempt_spec *spec, code_search *search,
                         run_code *code, errinfo *err) {
    select_rules *rules = &search->rules;
    const char *chosen = settings_text(s, "code.root");
    AUTO_FREE char *given = chosen ? path_absolute(chosen, spec->dir) : NULL;
    AUTO_FREE char *lent = settings_path(s, "trainer.configFile");
    code_list_named(&spec->argv, spec->dir, &rules->named);
    list_programs(spec, rules);
    *code = (run_code){.work = path_canonical(spec->dir)};
    code->root = given ? path_canonical(given) : find_root(code->work, &rules->programs);
    rules->root = code->root;
    rules->work = code->work;
    rules->is_output = recent_outputs_have;
    rules->context = &search->outputs;
    strvec_adopt(&rules->outputs, path_canonical(spec->checkpoint_dir));
    strvec_adopt(&rules->outputs, path_canonical(queue_folder()));
    if (lent)
        strvec_adopt(&rules->outputs, path_canonical(lent));
    settings_list(s, "code.include", &rules->include);
    settings_list(s, "code.exclude", &rules->exclude);
    return path_below(code->work, code->root) ||
           error_usage(err, "code.root: trainer.dir, %s, is not inside %s", code->work, code->root);
}

static void note_if_outside(const char *path, run_code *code) {
    if (!path_below(path, code->root))
        *ARRAY_ADD(code->report.omitted, code->report.omitted_count) =
            (omission){str_dup(path), "outside the project"};
}

static void note_code_outside(const attempt_spec *spec, const select_rules *rules, run_code *code) {
    const char *given = strvec_lookup(&spec->env, "PYTHONPATH");
    const char *search = given ? given : getenv("PYTHONPATH");
    AUTO_STRVEC folders = {0};
    strvec_split(&folders, search ? search : "", ":");
    for (size_t i = 0; i < rules->programs.count; i++)
        if (provenance_is_script_name(rules->programs.items[i]))
            note_if_outside(rules->programs.items[i], code);
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *folder = path_absolute(folders.items[i], spec->dir);
        AUTO_FREE char *real = path_canonical(folder);
        note_if_outside(real, code);
    }
}

bool code_survey(const settings *s, const attempt_spec *spec, run_code *code, errinfo *err) {
    AUTO(code_search_free) code_search search = {0};
    AUTO_BUFFER manifest = {0};
    if (!begin_search(s, spec, &search, code, err))
        return false;
    snapshot_survey(&search.rules, &code->files, &code->report);
    note_code_outside(spec, &search.rules, code);
    snapshot_format(&code->files, &manifest);
    code->digest = str_dup(snapshot_digest_of(manifest.data, manifest.length).hex);
    return true;
}

bool code_take(const settings *s, const attempt_spec *spec, const char *run_dir, run_code *code,
               errinfo *err) {
    AUTO(code_search_free) code_search search = {0};
    digest_text sum;
    if (!begin_search(s, spec, &search, code, err))
        return false;
    if (!snapshot_take(&search.rules, run_dir, &code->files, &sum, &code->report, err)) {
        error_wrap(err, "cannot keep the run's code");
        return error_hint(err, "With code.freeze = false, it runs whatever the files hold.");
    }
    code->digest = str_dup(sum.hex);
    return true;
}

static bool hold(const char *setting, const char *run_dir, errinfo *err) {
    AUTO_FREE char *sum = str_ndup(setting, strcspn(setting, ":"));
    return snapshot_hold(sum, run_dir, err);
}

bool code_keep(settings *s, const attempt_spec *spec, const char *run_dir, strvec *warnings,
               errinfo *err) {
    const char *named = settings_text(s, CODE_KEY);
    if (!settings_flag(s, "code.freeze"))
        return !named || settings_assign(s, CODE_KEY, "", SETTINGS_COMMAND_LINE, err);
    if (named)
        return hold(named, run_dir, err);
    AUTO_RUN_CODE code = {0};
    if (!code_take(s, spec, run_dir, &code, err))
        return false;
    if (code.report.warning)
        strvec_add(warnings, code.report.warning);
    AUTO_FREE char *setting = run_code_setting(&code);
    return settings_assign(s, CODE_KEY, setting, SETTINGS_COMMAND_LINE, err);
}

void code_foresee_spec(const settings *s, const char *id, attempt_spec *spec) {
    AUTO_FREE char *dir = store_run_dir(id);
    AUTO_FREE char *config_path = NULL;
    settings_context context = run_context(id, dir, 1, 1, &config_path);
    AUTO_SETTINGS *resolved = settings_resolve(s, &context, NULL);
    const settings *known = resolved ? resolved : s;
    *spec = (attempt_spec){.dir = settings_path(known, "trainer.dir"),
                           .checkpoint_dir = settings_path(known, "checkpoint.dir")};
    settings_words(known, "trainer.command", &spec->argv, NULL);
    settings_environment(known, &spec->env);
}

bool code_renew(const run *r, const settings *s, strvec *assignments, strvec *changed,
                strvec *warnings, errinfo *err) {
    const char *named = settings_text(s, CODE_KEY);
    AUTO_SPEC spec = {0};
    AUTO_RUN_CODE before = {0};
    AUTO_RUN_CODE now = {0};
    code_foresee_spec(s, r->id, &spec);
    if (named && strvec_lookup(assignments, CODE_KEY))
        return hold(named, r->dir, err);
    if (named && settings_text(s, SETTINGS_SOURCE_KEY))
        return true;
    if (!settings_flag(s, "code.freeze") || !file_is_dir(spec.dir) || (run_is_sweep(r) && !named)) {
        if (named && !settings_flag(s, "code.freeze"))
            strvec_assign(assignments, CODE_KEY, "");
        return true;
    }
    if (!code_take(s, &spec, r->dir, &now, err))
        return false;
    AUTO_FREE char *setting = run_code_setting(&now);
    if (now.report.warning)
        strvec_add(warnings, now.report.warning);
    if (!str_equal(setting, named))
        strvec_assign(assignments, CODE_KEY, setting);
    if (named && code_load(s, spec.dir, &before, NULL))
        snapshot_compare(&before.files, &now.files, changed);
    return true;
}

bool code_is_in_image(const run *r) {
    return checkpoint_name_is_image(r->state.checkpoint);
}

static char *record_path(const char *run_dir) {
    return path_join(run_dir, "mirror.json");
}

bool code_has_mirror(const char *run_dir) {
    AUTO_FREE char *path = record_path(run_dir);
    return file_exists(path);
}

bool code_record_mirror(const char *run_dir, const mirror *m, errinfo *err) {
    AUTO_FREE char *path = record_path(run_dir);
    AUTO_JSON *stored = mirror_to_json(m);
    return store_write_json(path, stored, err);
}

bool code_read_mirror(const char *run_dir, mirror *m, errinfo *err) {
    AUTO_FREE char *path = record_path(run_dir);
    AUTO_JSON *stored = store_read_json(path, err);
    return stored && mirror_from_json(stored, m, err);
}

static void remove_empty_folders(const char *path) {
    struct stat info;
    AUTO_STRVEC names = {0};
    if (lstat(path, &info) != 0 || !S_ISDIR(info.st_mode) || !file_list(path, &names, NULL))
        return;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        remove_empty_folders(inner);
    }
    disk_remove(path, NULL);
}

void code_remove_own_folder(const settings *resolved, const char *id) {
    AUTO_FREE char *dir = settings_path(resolved, "trainer.dir");
    AUTO_FREE char *own = str_format("%s/" WORKSPACE_OWN "/%s", dir, id);
    if (settings_is(resolved, "trainer.workspace", "own"))
        remove_empty_folders(own);
}

bool code_hand_back(const char *run_dir, mirror_sync *sync, strvec *warnings, errinfo *err) {
    AUTO_FREE char *path = record_path(run_dir);
    AUTO_MIRROR m = {0};
    if (!file_exists(path))
        return true;
    if (!code_read_mirror(run_dir, &m, err))
        return false;
    AUTO(mirror_sync_free) mirror_sync *fresh = mirror_sync_new(&m);
    if (!mirror_hand_back(sync ? sync : fresh, warnings, err))
        return error_wrap(err, "some of what the run wrote is still in %s", m.prefix);
    return disk_remove(path, err);
}
