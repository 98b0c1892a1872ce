/* run.notify and run.webhook: one call for each note that needs attention and one for the ending,
 * in order. */
#include "base/str.h"
#include "config/secret.h"
#include "control/webhook.h"
#include "os/spawn.h"
#include "os/worker.h"
#include "supervisor/duty.h"

enum { TIME_LIMIT = 60, QUEUE_LIMIT = 100 };

typedef struct {
    int64_t notes_seen;
    bool ended;
    json_t *queue; /* {run, message}, oldest first */
    worker call;
    const settings *resolved;
} notifier;

static int64_t notes_so_far(const run_state *state) {
    return state->notes_dropped + (int64_t)state->note_count;
}

static void *open_notifier(supervisor *sup) {
    notifier *n = mem_alloc(1, sizeof *n);
    n->notes_seen = notes_so_far(supervisor_state(sup));
    n->queue = json_array();
    return n;
}

static void enqueue(notifier *n, supervisor *sup, const char *reason) {
    const settings *resolved = supervisor_resolved(sup);
    if ((!settings_text(resolved, "run.notify") && !settings_text(resolved, "run.webhook")) ||
        (reason && json_array_size(n->queue) >= QUEUE_LIMIT))
        return;
    /* By the ending's turn the other duties are closed, and the last summary has been made. */
    const run_summary *summary = reason ? supervisor_summarise(sup) : supervisor_last_summary(sup);
    AUTO_FREE char *shown = secret_hide_for(resolved, reason ? reason : summary->reason);
    AUTO_FREE char *message = webhook_describe(summary, shown);
    json_t *state = summary_to_json(summary);
    jsonx_set_text(state, "reason", shown);
    json_array_append_new(n->queue,
                          json_pack("{soso}", "run", state, "message", jsonx_text(message)));
}

static void enqueue_new_notes(notifier *n, supervisor *sup) {
    const run_state *state = supervisor_state(sup);
    for (; n->notes_seen < notes_so_far(state); n->notes_seen++) {
        int64_t index = n->notes_seen - state->notes_dropped;
        if (index >= 0 && state->notes[index].level == NOTE_ATTENTION)
            enqueue(n, sup, state->notes[index].text);
    }
}

static bool call_command(const settings *resolved, const json_t *state, errinfo *err) {
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};
    AUTO_BUFFER input = {0};
    AUTO_SPAWN_RESULT result = {0};
    AUTO_FREE char *dir = settings_path(resolved, "trainer.dir");
    jsonx_dump(&input, state);
    buffer_add_char(&input, '\n');
    strvec_assign(&env, "RUNNER_RUN_ID", jsonx_word(state, "id"));
    spawn_options options = {.argv = &argv, .env = &env, .dir = dir};
    return settings_words(resolved, "run.notify", &argv, err) &&
           (!argv.count || spawn_capture(&options, input.data, TIME_LIMIT, &result, err)) &&
           (!result.status || error_fail(err, "it exited with status %d: %.200s", result.status,
                                         buffer_text(&result.errors)));
}

/* Returns {"trouble": text}, which is empty if all went well. */
static json_t *make_calls(void *context) {
    const notifier *n = context;
    const json_t *news = json_array_get(n->queue, 0);
    const char *url = settings_text(n->resolved, "run.webhook");
    AUTO_FREE char *message = jsonx_dup_text(news, "message");
    AUTO_STRVEC troubles = {0};
    errinfo err;
    if (url && !webhook_post(url, message, &err))
        strvec_addf(&troubles, "run.webhook failed: %s", err.text);
    if (!call_command(n->resolved, json_object_get(news, "run"), &err))
        strvec_addf(&troubles, "run.notify failed: %s", str_trim(err.text));
    AUTO_FREE char *trouble = strvec_join(&troubles, "; ");
    return json_pack("{so}", "trouble", jsonx_text(trouble));
}

static void start_next_call(notifier *n, const supervisor *sup) {
    if (worker_is_busy(&n->call) || !json_array_size(n->queue))
        return;
    n->resolved = supervisor_resolved(sup);
    worker_start(&n->call, make_calls, n, NULL);
    json_array_remove(n->queue, 0);
}

static void tick(void *self, supervisor *sup) {
    notifier *n = self;
    AUTO_JSON *answer = NULL;
    if (worker_collect(&n->call, &answer) && *jsonx_word(answer, "trouble"))
        supervisor_note(sup, NOTE_WARNING, "%s", jsonx_word(answer, "trouble"));
    enqueue_new_notes(n, sup);
    start_next_call(n, sup);
}

static void end(void *self, supervisor *sup) {
    enqueue_new_notes(self, sup);
    ((notifier *)self)->ended = true;
}

/* The last calls are made after the run is let go, so that a slow one holds up no `resume`.
 * No event can be recorded by then, so their trouble goes to the supervisor's caller. */
static void close_notifier(void *self, supervisor *sup) {
    notifier *n = self;
    if (n->ended)
        enqueue(n, sup, NULL);
    for (start_next_call(n, sup); worker_is_busy(&n->call); start_next_call(n, sup)) {
        AUTO_JSON *answer = worker_await(&n->call, 2 * TIME_LIMIT);
        if (*jsonx_word(answer, "trouble"))
            supervisor_warn_late(sup, "%s", jsonx_word(answer, "trouble"));
    }
    json_decref(n->queue);
    free(n);
}

const duty duty_notify = {.open = open_notifier, .tick = tick, .end = end, .close = close_notifier};
