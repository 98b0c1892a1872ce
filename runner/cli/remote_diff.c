/* `diff` of runs on two machines, or of a run with the project here that its code was sent from. */
#include "base/str.h"
#include "cli/diff.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "remote/code_copy.h"
#include "remote/project.h"
#include "remote/run_list.h"

/* Returns what run_describe says, with the side's name as the user would type it. */
static json_t *describe(const cli_args *args, size_t index, const settings *s, peer **keeper,
                        errinfo *err) {
    const char *id = NULL;
    AUTO_FREE char *alias = args->words.count ? remote_host_of_word(args, index, &id) : NULL;
    AUTO_JSON *fields = json_pack("{sosb}", "run", jsonx_text(id), "side", true);
    AUTO_MESSAGE answer = {0};
    *keeper = remote_peer(s, alias ? alias : cli_value(args, "host"), err);
    if (!*keeper || !peer_ask(*keeper, "run_describe", fields, NULL, &answer, err))
        return NULL;
    AUTO_FREE char *name = run_list_qualify(peer_alias(*keeper), jsonx_word(answer.fields, "id"));
    jsonx_set_text(json_object_get(answer.fields, "side"), "name", name);
    return TAKE(answer.fields);
}

static bool fetch_code(peer *keeper, const json_t *side, errinfo *err) {
    AUTO_PEER *here = remote_peer(keeper->settings, NULL, err);
    return !*jsonx_word(side, "code") ||
           code_copy(keeper, here, jsonx_word(side, "code"), NULL, err);
}

static int show(const cli_args *args, const json_t *a, const json_t *b) {
    errinfo err;
    AUTO_DIFFERENCE d = {0};
    return difference_of_sides(a, b, &d, &err) ? diff_show(&d, args) : output_error(&err);
}

int remote_diff(const cli_args *args) {
    errinfo err;
    AUTO_PEER *first = NULL;
    AUTO_PEER *second = NULL;
    AUTO_SETTINGS *s = remote_settings(args, &err);
    AUTO_JSON *a = s ? describe(args, 0, s, &first, &err) : NULL;
    AUTO_JSON *b = a ? describe(args, 1, s, &second, &err) : NULL;
    if (!b || !fetch_code(first, json_object_get(a, "side"), &err) ||
        !fetch_code(second, json_object_get(b, "side"), &err))
        return output_error(&err);
    return show(args, json_object_get(a, "side"), json_object_get(b, "side"));
}

int remote_diff_with_project(const cli_args *args, bool qualifies) {
    errinfo err;
    AUTO_PEER *keeper = NULL;
    AUTO_JSON *code = NULL;
    AUTO_STRVEC warnings = {0};
    AUTO_SETTINGS *s = remote_settings(args, &err);
    AUTO_JSON *then = s ? describe(args, 0, s, &keeper, &err) : NULL;
    AUTO_SETTINGS *its = then ? settings_from_json(json_object_get(then, "settings"), &err) : NULL;
    if (!its || !project_take_again(json_object_get(then, "code"), its, &code, &warnings, &err))
        return output_error(&err);
    output_warnings(&warnings);
    if (!code || !settings_text(its, SETTINGS_SOURCE_KEY))
        return remote_forward(args, qualifies);
    json_t *side = json_object_get(then, "side");
    AUTO_JSON *now = json_copy(side);
    jsonx_set_text(now, "name", "now");
    jsonx_set_text(now, "code", jsonx_word(code, "snapshot"));
    output_notice("Only the code is compared, since this project is not on the run's host.");
    return fetch_code(keeper, side, &err) ? show(args, side, now) : output_error(&err);
}
