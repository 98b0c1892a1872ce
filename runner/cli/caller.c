#include "cli/caller.h"

#include "base/str.h"
#include "os/file.h"
#include "remote/forward.h"
#include "remote/marks.h"
#include "text/naming.h"
#include "view/style.h"

#include <string.h>
#include <unistd.h>

/* The command writes into pipes, so that its two streams stay apart and free of the login's banner,
 * and is told what they lead to: "COLUMNS COLOUR UNICODE", with 0 columns off a terminal. */
static const char *const style_variables[] = {
    [STDOUT_FILENO] = "RUNNER_STDOUT_STYLE", [STDERR_FILENO] = "RUNNER_STDERR_STYLE"};

static json_t *caller, *last_place, *provenance;

void caller_describe_terminal(strvec *env) {
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        view_style style = style_of_stream(fd);
        strvec_addf(env, "%s=%zu %d %d", style_variables[fd], style.width, style.colour,
                    style.unicode);
    }
}

static void adopt_style(int fd) {
    const char *described = getenv(style_variables[fd]);
    AUTO_STRVEC fields = {0};
    int64_t width = 0;
    strvec_split(&fields, described ? described : "", " ");
    if (fields.count >= 3 && number_parse_int(fields.items[0], &width) && width >= 0 &&
        width <= UINT16_MAX)
        style_override(fd, (view_style){.terminal = width > 0,
                                        .colour = str_equal(fields.items[1], "1"),
                                        .unicode = str_equal(fields.items[2], "1"),
                                        .width = (size_t)width});
    unsetenv(style_variables[fd]);
}

void caller_adopt(void) {
    const char *described = getenv(FORWARD_CALLER_VARIABLE);
    if (described)
        caller = jsonx_parse(described, strlen(described), NULL);
    unsetenv(FORWARD_CALLER_VARIABLE);
    adopt_style(STDOUT_FILENO);
    adopt_style(STDERR_FILENO);
    /* A script that names one host goes on naming it, and expects bare ids. People paste. */
    AUTO_FREE char *alias = jsonx_dup_text(caller, "alias");
    if (alias)
        naming_adopt(alias, jsonx_get_flag(caller, "qualifies") ||
                                style_of_stream(STDOUT_FILENO).terminal);
}

bool caller_collects(void) {
    return jsonx_get_flag(caller, "collects");
}

void caller_label(const json_t *report) {
    static const char *const lists[] = {"runs", "sweeps", "gpus"};
    json_t *alias = json_object_get(caller, "alias");
    for (size_t i = 0; alias && i < COUNT_OF(lists); i++) {
        const json_t *list = json_object_get(report, lists[i]);
        for (size_t k = 0; k < json_array_size(list); k++)
            json_object_set(json_array_get(list, k), "remote", alias);
    }
}

const json_t *caller_place(void) {
    return json_object_get(caller, "place");
}

bool caller_reconnects(void) {
    return *jsonx_word(caller, "token");
}

static void write_mark(int fd, const json_t *place) {
    AUTO_BUFFER mark = {0};
    if (caller_reconnects())
        marks_format(jsonx_word(caller, "token"), place, &mark);
    file_write_all(fd, mark.data, mark.length);
}

void caller_mark(int fd, json_t *place) {
    if (!json_equal(place, last_place) || style_of_stream(fd).terminal)
        write_mark(fd, place);
    json_decref(last_place);
    last_place = place;
}

void caller_hold(int fd) {
    write_mark(fd, NULL);
}

const json_t *caller_provenance(void) {
    return provenance;
}

void caller_set_provenance(const json_t *git) {
    json_decref(provenance);
    provenance = git ? json_pack("{so}", "git", json_deep_copy(git)) : NULL;
}
