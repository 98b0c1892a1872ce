/* run.notify: one call for each note that needs attention and one for the ending, in order. */
#include "base/str.h"
#include "config/secret.h"
#include "os/spawn.h"
#include "os/worker.h"
#include "supervisor/duty.h"

enum { TIME_LIMIT = 60, QUEUE_LIMIT = 100 };

typedef struct {
    int64_t notes_seen;
    bool ended;
    json_t *queue; /* the runs' JSON, oldest first */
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
    if (str_is_empty(settings_text(supervisor_resolved(sup), "run.notify")) ||
        (reason && json_array_size(n->queue) >= QUEUE_LIMIT))
        return;
    /* By the ending's turn the other duties are closed, and the last summary has been made. */
    json_t *message =
        summary_to_json(reason ? supervisor_summarise(sup) : supervisor_last_summary(sup));
    AUTO_FREE char *said = reason ? str_dup(reason) : jsonx_dup_text(message, "reason");
    AUTO_FREE char *shown = secret_hide_for(supervisor_resolved(sup), said);
    jsonx_set_text(message, "reason", shown);
    json_array_append_new(n->queue, message);
}

static void enqueue_new_notes(notifier *n, supervisor *sup) {
    const run_state *state = supervisor_state(sup);
    for (; n->notes_seen < notes_so_far(state); n->notes_seen++) {
        int64_t index = n->notes_seen - state->notes_dropped;
        if (index >= 0 && state->notes[index].level == NOTE_ATTENTION)
            enqueue(n, sup, state->notes[index].text);
    }
}

/* Returns {} or {"trouble": text}. */
static json_t *call_command(void *context) {
    const notifier *n = context;
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};
    AUTO_BUFFER input = {0};
    AUTO_SPAWN_RESULT result = {0};
    AUTO_FREE char *dir = settings_path(n->resolved, "trainer.dir");
    jsonx_dump(&input, json_array_get(n->queue, 0));
    buffer_add_char(&input, '\n');
    strvec_assign(&env, "RUNNER_RUN_ID", jsonx_word(json_array_get(n->queue, 0), "id"));
    spawn_options options = {.argv = &argv, .env = &env, .dir = dir};
    errinfo err;
    json_t *answer = json_object();
    if (settings_words(n->resolved, "run.notify", &argv, &err) &&
        (!argv.count || spawn_capture(&options, input.data, TIME_LIMIT, &result, &err)) &&
        (!result.status || error_fail(&err, "it exited with status %d: %.200s", result.status,
                                      buffer_text(&result.errors))))
        return answer;
    jsonx_set_text(answer, "trouble", str_trim(err.text));
    return answer;
}

static void start_next_call(notifier *n, const supervisor *sup) {
    if (worker_is_busy(&n->call) || !json_array_size(n->queue))
        return;
    n->resolved = supervisor_resolved(sup);
    worker_start(&n->call, call_command, n, NULL);
    json_array_remove(n->queue, 0);
}

static void tick(void *self, supervisor *sup) {
    notifier *n = self;
    AUTO_JSON *answer = NULL;
    if (worker_collect(&n->call, &answer) && *jsonx_word(answer, "trouble"))
        supervisor_note(sup, NOTE_WARNING, "run.notify failed: %s", jsonx_word(answer, "trouble"));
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
        AUTO_JSON *answer = worker_await(&n->call, TIME_LIMIT + 1);
        if (*jsonx_word(answer, "trouble"))
            supervisor_warn_late(sup, "run.notify failed: %s", jsonx_word(answer, "trouble"));
    }
    json_decref(n->queue);
    free(n);
}

const duty duty_notify = {.open = open_notifier, .tick = tick, .end = end, .close = close_notifier};
