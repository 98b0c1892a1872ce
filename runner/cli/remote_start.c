/* `train`, `sweep`, `config`, `rerun` and `resume` on another host: what goes with the command, and
 * which host takes it. */
#include "base/str.h"
#include "base/units.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/serve.h"
#include "os/file.h"
#include "os/path.h"
#include "remote/code_copy.h"
#include "remote/offer.h"
#include "remote/project.h"
#include "snapshot/store.h"

#include <string.h>

enum { OFFER_PATIENCE = 20 };

typedef struct {
    const cli_args *args;
    const char *command;
    settings *here; /* of the run, and how to reach hosts */
    strvec words;   /* KEY=VALUE, and a CONFIG that is the host's */
    char *name;     /* the stem of a CONFIG that is sent */
    /* For a run that is made again: where it is, and its code unless it has kept none. */
    peer *keeper;
    json_t *code;
    bool has_hosts_config; /* which the folder's settings are then no part of */
} start;

static void start_free(start *st) {
    settings_free(&st->here);
    strvec_free(&st->words);
    free(st->name);
    peer_free(&st->keeper);
    json_decref(st->code);
}

/* A word that names a file of the project in full would name nothing on the host. */
static void add_tail(const start *st, bool has_code, strvec *argv) {
    AUTO_FREE char *work = has_code && !st->keeper ? settings_path(st->here, "trainer.dir") : NULL;
    strvec_add(argv, "--");
    for (size_t i = 0; i < st->args->tail.count; i++) {
        const char *word = st->args->tail.items[i];
        const char *below = work && file_exists(word) ? path_below(word, work) : NULL;
        strvec_addf(argv, "%s%s", below ? "./" : "", below ? below : word);
    }
}

static json_t *describe_start(const start *st, const char *alias, bool has_code) {
    AUTO_STRVEC argv = {0};
    AUTO_BUFFER text = {0};
    strvec_add(&argv, st->command);
    remote_add_options(&argv, st->args, NULL);
    strvec_extend(&argv, &st->words);
    if (st->args->tail.count)
        add_tail(st, has_code, &argv);
    json_t *fields = json_pack("{so}", "argv", jsonx_texts(&argv));
    jsonx_set_text(fields, "alias", alias);
    settings_write_portable(st->here, &text);
    if (st->name || (text.length && (!st->has_hosts_config || settings_differ_by_host(st->here))))
        jsonx_set(fields, "config",
                  json_pack("{sososb}", "name", jsonx_text(st->name ? st->name : "runner"), "text",
                            jsonx_text(buffer_text(&text)), "is_base", !st->name));
    return fields;
}

/* What a config on the host runs is not known here. */
static bool may_send_project(const start *st, const peer *host) {
    return !st->keeper && !str_equal(st->command, "config") &&
           (!st->has_hosts_config || st->args->tail.count ||
            settings_text(host->settings, "remote.code"));
}

static json_t *ask_for_offer(peer *p, const void *context, errinfo *err) {
    const start *st = context;
    bool has_code = st->code ? !settings_is(p->settings, "remote.code", "host")
                             : may_send_project(st, p) && project_would_send(st->here, p->settings);
    AUTO_JSON *fields = describe_start(st, peer_alias(p), has_code);
    AUTO_MESSAGE answer = {.fields = json_object()};
    jsonx_set(fields, "brings_code", json_boolean(has_code));
    bool ok = p->link
                  ? peer_ask(p, "offer", fields, NULL, &answer, err)
                  : serve_offer(st->args->all, &(question){.fields = fields}, answer.fields, err);
    return ok ? TAKE(answer.fields) : NULL;
}

/* *alias is left NULL for this machine. */
static bool choose_host(const start *st, const char *hosts, char **alias, errinfo *err) {
    AUTO_POOL pool = {0};
    AUTO_BUFFER why = {0};
    if (!pool_add_named(&pool, hosts, st->here, err))
        return false;
    if (str_equal(hosts, "all") && !(st->keeper && st->keeper->link))
        pool_add(&pool, NULL);
    pool_ask(&pool, st->here,
             &(pool_question){ask_for_offer, st, OFFER_PATIENCE, offer_is_settled});
    const pool_host *best = offer_choose(&pool, &why, err);
    if (!best)
        return false;
    output_notice("%s", why.data);
    *alias = str_dup(best->alias);
    return true;
}

static bool send_code(peer *from, peer *to, const json_t *code, errinfo *err) {
    const char *setting = jsonx_word(code, "snapshot");
    AUTO_FREE char *source = jsonx_dup_text(code, "source");
    AUTO_PEER *here = from ? NULL : remote_peer(to->settings, NULL, err);
    code_traffic sent = {0};
    if (!code_copy(from ? from : here, to, setting, &sent, err))
        return false;
    output_notice("%s runs your code from %s (%.7s; sent %zu of %lld files, %s)", peer_alias(to),
                  source ? source : "elsewhere", setting, sent.files,
                  (long long)jsonx_get_int(code, "files").value, units_bytes(sent.bytes).text);
    return true;
}

static bool find_code(const start *st, peer *host, json_t **code, errinfo *err) {
    AUTO_STRVEC warnings = {0};
    if (st->code && !settings_is(host->settings, "remote.code", "host"))
        *code = json_incref(st->code);
    bool ok =
        !may_send_project(st, host) || project_take(st->here, host->settings, code, &warnings, err);
    output_warnings(&warnings);
    return ok;
}

static int start_on(const start *st, const char *alias, bool qualifies, errinfo *err) {
    bool is_keeper = st->keeper && str_equal(peer_alias(st->keeper), alias);
    AUTO_PEER *other = is_keeper ? NULL : remote_peer(st->here, alias, err);
    peer *host = is_keeper ? st->keeper : other;
    AUTO_JSON *code = NULL;
    if (!host || !find_code(st, host, &code, err) ||
        (code && !send_code(st->keeper, host, code, err)))
        return -1;
    while (!peer_greet(host, err))
        if (!peer_retries(host, err))
            return -1;
    const char *folder = settings_text(host->settings, "remote.dir");
    if (!code && !str_equal(st->command, "config"))
        output_notice("%s runs its own code, in %s; with remote.code = send it gets this project's",
                      alias, folder ? folder : "its home folder");
    AUTO_JSON *fields = describe_start(st, alias, code != NULL);
    if (code)
        json_object_set(fields, "code", code);
    int status = remote_hand_over(host, st->args, fields, qualifies, err);
    /* No run here holds what was sent on earlier days. */
    if (code)
        snapshot_collect(NULL);
    return status;
}

static int start_somewhere(const start *st, const char *hosts, bool qualifies) {
    errinfo err;
    AUTO_FREE char *alias = pool_is_named(hosts) ? NULL : str_dup(hosts);
    if (!alias && !choose_host(st, hosts, &alias, &err))
        return output_error(&err);
    if (!alias)
        return st->args->command->run(st->args);
    int status = start_on(st, alias, qualifies || pool_is_named(hosts), &err);
    return status < 0 ? output_error(&err) : status;
}

/* Files that are not here are taken to be the host's. */
static bool load_sources(start *st, errinfo *err) {
    const cli_args *args = st->args;
    AUTO_STRVEC assignments = {0};
    settings_sources sources = {NULL, &assignments, args->tail.count ? &args->tail : NULL, true};
    bool has_config = false;
    for (size_t i = 0; i < args->words.count; i++) {
        const char *word = args->words.items[i];
        const char *base = str_after(word, "run.extends=");
        bool is_config = !has_config && (file_exists(word) || !strchr(word, '='));
        has_config |= is_config;
        st->has_hosts_config |= is_config && !file_exists(word);
        if (is_config && file_exists(word))
            sources.config = word;
        else if (!base || !file_exists(base))
            strvec_add(&st->words, word);
        if (!is_config && strchr(word, '=') && (!base || file_exists(base)))
            strvec_add(&assignments, word);
    }
    strvec_extend(&assignments, &args->remote);
    if (sources.config) {
        const char *name = path_name(sources.config);
        const char *dot = strrchr(name, '.');
        st->name = str_ndup(name, dot && dot > name ? (size_t)(dot - name) : strlen(name));
    }
    /* The host gives the warnings about what it is sent. */
    st->here = settings_load(&sources, NULL, err);
    return st->here != NULL;
}

int remote_start(const cli_args *args) {
    errinfo err;
    const char *hosts = cli_value(args, "host");
    AUTO(start_free) start st = {.args = args, .command = args->command->name};
    if (!load_sources(&st, &err))
        return output_error(&err);
    return start_somewhere(&st, hosts, false);
}

static bool describe_run(peer *keeper, const char *id, message *answer, errinfo *err) {
    AUTO_JSON *fields = json_pack("{so}", "run", jsonx_text(id));
    while (!peer_ask(keeper, "run_describe", fields, NULL, answer, err))
        if (!peer_retries(keeper, err))
            return false;
    return true;
}

/* Appends the KEY=VALUE words, and returns the RUN before them or NULL. */
static const char *split_words(const cli_args *args, strvec *assignments) {
    const char *first = cli_word(args, 0);
    const char *word = first && !strchr(first, '=') ? first : NULL;
    for (size_t i = word != NULL; i < args->words.count; i++)
        strvec_add(assignments, args->words.items[i]);
    return word;
}

/* A plain RUN is this machine's, or if there is none such, that of the one host that is named. */
static bool find_original(start *st, const settings *s, const char *word, message *original,
                          errinfo *err) {
    const char *id = NULL;
    const char *hosts = cli_value(st->args, "host");
    AUTO_FREE char *alias = word ? remote_split_run(word, &id) : NULL;
    st->keeper = remote_peer(s, alias, err);
    if (st->keeper && describe_run(st->keeper, id, original, err))
        return true;
    if (alias || pool_is_named(hosts))
        return false;
    peer_free(&st->keeper);
    st->keeper = remote_peer(s, hosts, err);
    return st->keeper && describe_run(st->keeper, id, original, err);
}

static bool take_new_code(start *st, errinfo *err) {
    AUTO_JSON *earlier = TAKE(st->code);
    AUTO_STRVEC warnings = {0};
    bool ok = project_take_again(earlier, st->here, &st->code, &warnings, err);
    output_warnings(&warnings);
    if (ok && st->code) {
        peer_free(&st->keeper);
        return (st->keeper = remote_peer(st->here, NULL, err)) != NULL;
    }
    AUTO_FREE char *source = jsonx_dup_text(earlier, "source");
    return ok &&
           (!source || error_usage(err, "--new-code must be run where the project is: %s", source));
}

static bool load_original(start *st, const settings *s, const json_t *original,
                          const strvec *assignments, errinfo *err) {
    AUTO_SETTINGS *stored = settings_from_json(json_object_get(original, "settings"), err);
    if (!stored)
        return false;
    st->command = jsonx_get_flag(original, "is_sweep") ? "sweep" : "train";
    st->name = str_dup(settings_text(stored, "run.name"));
    st->here = settings_reaching(stored, s, err);
    AUTO_STRVEC overrides = {0};
    settings_list_overrides(stored, &overrides);
    for (size_t i = 0; i < overrides.count; i++)
        if (!str_starts_with(overrides.items[i], CODE_KEY "="))
            strvec_add(&st->words, overrides.items[i]);
    strvec_extend(&st->words, assignments);
    json_t *code = json_object_get(original, "code");
    st->code = json_is_object(code) ? json_incref(code) : NULL;
    return st->here && (!cli_flag(st->args, "new-code") || take_new_code(st, err));
}

/* On its own host, a run is made again from all that is stored there. */
static int rerun_in_place(const start *st, const json_t *original, const strvec *assignments,
                          bool qualifies, errinfo *err) {
    AUTO_STRVEC argv = {0};
    strvec_add(&argv, "rerun");
    remote_add_options(&argv, st->args, NULL);
    if (cli_flag(st->args, "new-code"))
        strvec_add(&argv, "--new-code");
    strvec_adopt(&argv, str_dup(jsonx_word(original, "id")));
    strvec_extend(&argv, assignments);
    add_tail(st, false, &argv);
    AUTO_JSON *fields = json_pack("{so}", "argv", jsonx_texts(&argv));
    return remote_hand_over(st->keeper, st->args, fields, qualifies, err);
}

/* On another host the same ids would be other runs'. */
static bool check_free_to_leave(const start *st, const strvec *assignments, errinfo *err) {
    if (!settings_text(st->here, "run.after") || strvec_lookup(assignments, "run.after"))
        return true;
    error_usage(err, "it follows %s, which stays on its own host",
                settings_text(st->here, "run.after"));
    return error_hint(err, "Give run.after=RUN for a run of the new host, or run.after= for none.");
}

static bool was_sent(const json_t *original) {
    AUTO_SETTINGS *s = settings_from_json(json_object_get(original, "settings"), NULL);
    return s && settings_text(s, SETTINGS_SOURCE_KEY);
}

int remote_rerun(const cli_args *args) {
    errinfo err;
    AUTO_STRVEC assignments = {0};
    AUTO_MESSAGE original = {0};
    AUTO(start_free) start st = {.args = args};
    const char *word = split_words(args, &assignments);
    AUTO_SETTINGS *s = remote_settings(args, &err);
    if (!s || !find_original(&st, s, word, &original, &err))
        return output_error(&err);
    bool qualifies = word && strchr(word, ':');
    AUTO_FREE char *hosts =
        str_dup(cli_flag(args, "host") ? cli_value(args, "host") : peer_alias(st.keeper));
    if (str_equal(hosts, peer_alias(st.keeper)) &&
        !(cli_flag(args, "new-code") && was_sent(original.fields))) {
        int status = rerun_in_place(&st, original.fields, &assignments, qualifies, &err);
        return status < 0 ? output_error(&err) : status;
    }
    bool stays = str_equal(hosts, peer_alias(st.keeper));
    if (!load_original(&st, s, original.fields, &assignments, &err) ||
        (!stays && !check_free_to_leave(&st, &assignments, &err)))
        return output_error(&err);
    return start_somewhere(&st, hosts, qualifies);
}

static void name_changes(peer *host, const json_t *before, const json_t *now, const char *id) {
    AUTO_CODE_SNAPSHOT a = {0};
    AUTO_CODE_SNAPSHOT b = {0};
    AUTO_STRVEC changed = {0};
    errinfo ignored;
    if (code_list_files(host, jsonx_word(before, "snapshot"), &a, &ignored) &&
        code_list_files(host, jsonx_word(now, "snapshot"), &b, &ignored))
        snapshot_compare(&a, &b, &changed);
    AUTO_FREE char *names = code_name_files(&changed);
    if (changed.count)
        output_notice("%s: goes on with the changes to %s", id, names);
}

/* A run whose code came from this machine gets that code as it is now. */
static bool renew_code(peer *host, const json_t *original, json_t *fields, errinfo *err) {
    const json_t *before = json_object_get(original, "code");
    AUTO_SETTINGS *s = settings_from_json(json_object_get(original, "settings"), err);
    AUTO_JSON *now = NULL;
    AUTO_STRVEC warnings = {0};
    bool ok = s && project_take_again(before, s, &now, &warnings, err);
    output_warnings(&warnings);
    if (ok && !now)
        output_notice("%s keeps its code, since it came from %s and not from this project",
                      jsonx_word(original, "id"), settings_text(s, SETTINGS_SOURCE_KEY));
    if (!ok || !now)
        return ok;
    if (!send_code(NULL, host, now, err))
        return false;
    /* What trainer.build made would pass for changes. */
    if (!settings_text(s, "trainer.build"))
        name_changes(host, before, now, jsonx_word(original, "id"));
    json_object_set(fields, "new_code", now);
    return true;
}

int remote_resume(const cli_args *args, bool qualifies) {
    errinfo err;
    AUTO_STRVEC assignments = {0};
    AUTO_STRVEC argv = {0};
    AUTO_MESSAGE original = {0};
    const char *word = split_words(args, &assignments);
    AUTO_SETTINGS *s = remote_settings(args, &err);
    AUTO_PEER *host = s ? remote_peer(s, cli_value(args, "host"), &err) : NULL;
    if (!host || !describe_run(host, word, &original, &err))
        return output_error(&err);
    strvec_add(&argv, "resume");
    remote_add_options(&argv, args, NULL);
    strvec_add(&argv, jsonx_word(original.fields, "id"));
    strvec_extend(&argv, &assignments);
    AUTO_JSON *fields = json_pack("{so}", "argv", jsonx_texts(&argv));
    bool renews = !cli_flag(args, "same-code") && jsonx_get_flag(original.fields, "has_ended") &&
                  was_sent(original.fields) && !jsonx_get_flag(original.fields, "has_image");
    int status = renews && !renew_code(host, original.fields, fields, &err)
                     ? -1
                     : remote_hand_over(host, args, fields, qualifies, &err);
    return status < 0 ? output_error(&err) : status;
}
