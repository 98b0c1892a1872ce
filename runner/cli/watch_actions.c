#include "cli/watch_actions.h"

#include "base/str.h"
#include "os/clock.h"
#include "os/path.h"
#include "os/spawn.h"

#include <string.h>

static const double message_seconds = 5, patience_seconds = 3600;

static void say(watch_actions *actions, tone how, const char *text) {
    str_replace(&actions->message, text);
    actions->message_tone = how;
    actions->message_until = clock_steady() + message_seconds;
}

static json_t *run_command(void *argv) {
    AUTO_SPAWN_RESULT result = {0};
    errinfo err;
    json_t *outcome = json_object();
    if (!spawn_capture(&(spawn_options){.argv = argv}, NULL, patience_seconds, &result, &err)) {
        jsonx_set_text(outcome, "error", err.text);
    } else if (result.status != 0) {
        const char *errors = buffer_text(&result.errors);
        const char *last = strstr(errors, "runner: ");
        jsonx_set_text(outcome, "error", last ? last + strlen("runner: ") : errors);
    }
    return outcome;
}

void watch_actions_start(watch_actions *actions, const char *command, const char *option,
                         const char *id) {
    AUTO_STRVEC argv = {0};
    strvec_adopt(&argv, path_self());
    strvec_add(&argv, command);
    if (option)
        strvec_add(&argv, option);
    strvec_add(&argv, id);
    if (actions->settings && strchr(id, ':'))
        strvec_extend(&argv, actions->settings);
    errinfo err;
    error_fail(&err, "too many commands are under way");
    for (size_t i = 0; i < COUNT_OF(actions->workers); i++) {
        if (!worker_is_busy(&actions->workers[i]) &&
            worker_start(&actions->workers[i], run_command, &argv, &err)) {
            AUTO_FREE char *text = str_format("Asked %s to %s", id, command);
            say(actions, TONE_ACTIVE, text);
            return;
        }
    }
    say(actions, TONE_BAD, err.text);
}

void watch_actions_collect(watch_actions *actions) {
    if (clock_steady() > actions->message_until)
        str_replace(&actions->message, NULL);
    for (size_t i = 0; i < COUNT_OF(actions->workers); i++) {
        AUTO_JSON *outcome = NULL;
        AUTO_FREE char *error = worker_collect(&actions->workers[i], &outcome)
                                    ? jsonx_dup_text(outcome, "error")
                                    : NULL;
        if (error)
            say(actions, TONE_BAD, error);
    }
}

/* Gives each job a moment to start its command, which then goes on by itself. */
void watch_actions_free(watch_actions *actions) {
    double until = clock_steady() + 1;
    for (size_t i = 0; i < COUNT_OF(actions->workers); i++)
        json_decref(worker_await(&actions->workers[i], until - clock_steady()));
    str_replace(&actions->message, NULL);
}
