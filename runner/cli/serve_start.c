/* On a host: the start of a run, as another machine asks for it. */
#include "base/str.h"
#include "cli/caller.h"
#include "cli/output.h"
#include "cli/serve.h"
#include "cli/sources.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "remote/offer.h"
#include "remote/project.h"
#include "status/find.h"

#include <string.h>
#include <unistd.h>

/* Its stem names the run. It stays, because the run's records point to it. */
static char *store_config(const json_t *config, errinfo *err) {
    AUTO_FREE char *name = jsonx_dup_text(config, "name");
    AUTO_FREE char *text = jsonx_dup_text(config, "text");
    if (!name || !text) {
        error_fail(err, "the config arrived damaged");
        return NULL;
    }
    AUTO_FREE char *cache = path_xdg("XDG_CACHE_HOME", ".cache");
    AUTO_FREE char *dir =
        str_format("%s/runner/configs/%.16s", cache, snapshot_digest_of(text, strlen(text)).hex);
    AUTO_FREE char *path = str_format("%s/%s.properties", dir, path_name(name));
    bool ok = file_size(path) == (int64_t)strlen(text) ||
              (disk_make_dirs(dir, DISK_PRIVATE_DIR, err) &&
               disk_write_file(path, text, strlen(text), DISK_PRIVATE, DISK_CACHED, err));
    return ok ? TAKE(path) : NULL;
}

static bool add_config(cli_args *args, const json_t *config, errinfo *err) {
    AUTO_FREE char *path = store_config(config, err);
    if (!path)
        return false;
    const char *extended = strvec_lookup(&args->words, "run.extends");
    AUTO_FREE char *bases = str_format("%s, %s", path, extended ? extended : "");
    if (jsonx_get_flag(config, "is_base")) {
        strvec_assign(&args->words, "run.extends", extended ? bases : path);
        return true;
    }
    AUTO_STRVEC typed = args->words;
    args->words = (strvec){0};
    strvec_add(&args->words, path);
    strvec_extend(&args->words, &typed);
    return true;
}

static bool read_args(cli_table commands, const json_t *start, cli_args *args, errinfo *err) {
    AUTO_STRVEC argv = {0};
    jsonx_get_texts(start, "argv", &argv);
    const cli_command *command = cli_find_command(commands, argv.count ? argv.items[0] : "", err);
    const json_t *config = json_object_get(start, "config");
    if (!command || !argv.count || !cli_parse(command, argv.items + 1, args, err) ||
        (config && !add_config(args, config, err)))
        return false;
    args->all = commands;
    AUTO_FREE char *alias = jsonx_dup_text(start, "alias");
    if (alias && !cli_flag(args, "raw"))
        strvec_addf(&args->words, SETTINGS_ALIAS_KEY "=%s", alias);
    return true;
}

static bool check_folder(const question *start, errinfo *err) {
    if (!start->missing_folder)
        return true;
    error_usage(err, "there is no folder %s", start->missing_folder);
    return error_hint(err, "Create it there, or change remote.dir.");
}

bool serve_offer(cli_table commands, const question *start, json_t *offer, errinfo *err) {
    bool brings_code = jsonx_get_flag(start->fields, "brings_code");
    AUTO(cli_args_free) cli_args args = {0};
    if (!read_args(commands, start->fields, &args, err) ||
        (!brings_code && !check_folder(start, err)))
        return false;
    AUTO_SETTINGS *s = sources_load_quietly(&args, NULL, err);
    return s && offer_make(s, brings_code || str_equal(args.command->name, "sweep"), offer, err);
}

static bool place_code(const question *start, cli_args *args, strvec *made, errinfo *err) {
    const json_t *code = json_object_get(start->fields, "code");
    if (!project_enter(code, start->missing_folder, made, err))
        return false;
    if (start->missing_folder && !cli_flag(args, "dry-run"))
        output_notice("Made the folder %s there, which has no data yet.", start->missing_folder);
    caller_set_provenance(json_object_get(code, "git"));
    AUTO_SETTINGS *s = sources_load_quietly(args, NULL, err);
    return s && project_settle(code, s, !cli_flag(args, "dry-run"), &args->words, made, err);
}

/* For `resume`, whose first word is the run. */
static bool add_new_code(const json_t *code, cli_args *args, errinfo *err) {
    AUTO_RUN r = {0};
    if (!code)
        return true;
    AUTO_SETTINGS *s = run_find(&r, cli_word(args, 0), err) ? run_settings(&r, err) : NULL;
    return s && settings_assign(s, CODE_KEY, "", SETTINGS_COMMAND_LINE, err) &&
           project_name_code(code, s, true, &args->words, err);
}

static void adopt_caller(const json_t *start) {
    AUTO_STRVEC env = {0};
    jsonx_get_texts(start, "env", &env);
    for (size_t i = 0; i < env.count; i++) {
        AUTO_FREE char *name = str_ndup(env.items[i], strcspn(env.items[i], "="));
        if (strvec_lookup(&env, name))
            setenv(name, strvec_lookup(&env, name), 1);
    }
    caller_adopt();
}

int serve_start(cli_table commands, const question *start) {
    errinfo err;
    AUTO(cli_args_free) cli_args args = {0};
    AUTO_STRVEC made = {0};
    adopt_caller(start->fields);
    bool ok = read_args(commands, start->fields, &args, &err) &&
              (json_object_get(start->fields, "code") ? place_code(start, &args, &made, &err)
                                                      : check_folder(start, &err)) &&
              add_new_code(json_object_get(start->fields, "new_code"), &args, &err);
    int status = ok ? args.command->run(&args) : output_error(&err);
    bool is_unused = !ok || status == EXIT_USAGE || cli_flag(&args, "dry-run");
    /* Only empty ones go. */
    for (size_t i = made.count; is_unused && i-- > 0;)
        disk_remove(made.items[i], NULL);
    return status;
}
