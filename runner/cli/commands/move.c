/* `runner move`. */
#include "remote/move/move.h"
#include "base/str.h"
#include "base/units.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "config/transplant.h"

#include <string.h>

#define THIS_MACHINE "local"

/* The run was given its config when it was made, and no file is named now. */
static bool learn_from_run(settings *s, const cli_args *args, const char *alias, const char *key,
                           const move *m, errinfo *err) {
    const json_t *moved = json_object_get(m->offer.fields, "settings");
    AUTO_SETTINGS *there = settings_for_host(s, alias, err);
    if (!there || strvec_lookup(&args->remote, key))
        return there != NULL;
    AUTO_FREE char *value = settings_moved_value(moved, alias, key);
    if (!value && !settings_is_given(there, key))
        value = settings_moved_value(moved, NULL, key);
    return !value || settings_assign(s, key, value, SETTINGS_COMMAND_LINE, err);
}

/* Another host has no say in how this machine logs in. */
static peer *reach_target(const settings *own, const cli_args *args, const char *alias,
                          bool run_is_here, const move *m, errinfo *err) {
    AUTO_SETTINGS *s = settings_copy(own);
    bool ok =
        !alias || (learn_from_run(s, args, alias, "remote.dir", m, err) &&
                   learn_from_run(s, args, alias, "remote.runner", m, err) &&
                   (!run_is_here || learn_from_run(s, args, alias, "remote.sshConfig", m, err)));
    return ok ? remote_peer(s, alias, err) : NULL;
}

static int report(const move *m, const char *alias, const cli_args *args) {
    AUTO_FREE char *name = alias ? str_format("%s:%s", alias, m->id) : str_dup(m->id);
    if (cli_flag(args, "dry-run"))
        output_notice("%s would go on in %s", m->from, m->folder);
    else if (m->folder)
        output_notice("%s goes on in %s, with %s; %s travelled", m->from, m->folder,
                      json_object_get(m->offer.fields, "code") ? "its own code"
                                                               : "the code that is there",
                      units_bytes(m->bytes).text);
    if (cli_flag(args, "json")) {
        AUTO_JSON *result =
            json_pack("{so so so sI}", "id", jsonx_text(m->id), "remote", jsonx_text(alias), "from",
                      jsonx_text(m->from), "bytes", (json_int_t)m->bytes);
        return output_json(result);
    }
    view_style style = output_style();
    AUTO_BUFFER text = {0};
    style_add(&text, &style, TONE_PLAIN, name);
    buffer_add_char(&text, '\n');
    return output_text(&text);
}

static bool read_words(const cli_args *args, char **from, const char **id, strvec *assignments,
                       errinfo *err) {
    const char *to = cli_value(args, "to");
    *from = remote_split_run(cli_word(args, 0), id);
    if (!*from)
        *from = str_dup(cli_value(args, "host"));
    for (size_t i = 1; i < args->words.count; i++)
        strvec_add(assignments, args->words.items[i]);
    if (str_is_empty(to) || strchr(to, ',') || str_equal(to, "any") || str_equal(to, "all"))
        return error_usage(err, "say which one host it goes to: --to ALIAS, or --to " THIS_MACHINE);
    return !str_equal(*from ? *from : THIS_MACHINE, to) ||
           error_usage(err, "%s is on %s already", *id, *from ? *from : "this machine");
}

static int run_move(const cli_args *args) {
    errinfo err;
    AUTO_FREE char *from = NULL;
    AUTO_STRVEC assignments = {0};
    remote_meter meter = {0};
    move_request asked = {.assignments = &assignments,
                          .force = cli_flag(args, "force"),
                          .dry_run = cli_flag(args, "dry-run"),
                          .observer = remote_observer(&meter)};
    if (!read_words(args, &from, &asked.run, &assignments, &err))
        return output_error(&err);
    const char *to = str_equal(cli_value(args, "to"), THIS_MACHINE) ? NULL : cli_value(args, "to");
    AUTO_MOVE m = {0};
    AUTO_SETTINGS *own = remote_settings(args, &err);
    AUTO_PEER *source = own ? remote_peer(own, from, &err) : NULL;
    asked.client = own;
    AUTO_PEER *target = source && move_begin(&m, &asked, source, &err)
                            ? reach_target(own, args, to, !from, &m, &err)
                            : NULL;
    bool moved = target && move_finish(&m, &asked, source, target, &err);
    output_progress(NULL);
    return moved ? report(&m, to, args) : output_error(&err);
}

const cli_command command_move = {
    .name = "move",
    .usage = "RUN --to ALIAS [KEY=VALUE...]",
    .summary = "Save and stop a run, and resume it on another host",
    .details = "Its code, its latest and best checkpoints and its history travel through this\n"
               "machine, and its new id is printed. The target is checked before anything stops,\n"
               "and nothing is deleted at the source. If it is cut short, the same command\n"
               "finishes the move. KEY=VALUE changes the settings.",
    .options =
        (const cli_option[]){
            {"to", 0, "ALIAS", "The SSH host that it goes to; `" THIS_MACHINE "` is this machine"},
            {"dry-run", 0, NULL, "Check the run and the target; stop nothing"},
            {"force", 0, NULL, "Though the target lacks data that the trainer has read"},
            {0}},
    .min_words = 1,
    .max_words = CLI_ANY_NUMBER,
    .reports = true,
    .handles_host = true,
    .run = run_move,
};
