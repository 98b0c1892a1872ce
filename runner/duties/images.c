/* The duty of checkpoint.method = process: checks the host and the image before each attempt, has a
 * save rehearsed early, and tells of saves that fail. */
#include "base/str.h"
#include "checkpoint/names.h"
#include "image/image.h"
#include "os/clock.h"
#include "os/path.h"
#include "os/worker.h"
#include "supervisor/duty.h"

/* A trainer has all that it will have open once it trains. Without scores, that can only be waited
 * for. */
static const double rehearsal_seconds[] = {10, 120, 1200};

typedef struct {
    worker checking, preparing;
    bool is_checked;
    int64_t attempt;
    double began; /* clock_steady */
    size_t timed_rehearsals;
    bool has_scored, is_rehearsed, has_saved, has_doubted;
    char order[48]; /* the last one that was answered */
    char *refusal;  /* of that */
} image_duty;

static void *open_duty(supervisor *sup) {
    (void)sup;
    return mem_alloc(1, sizeof(image_duty));
}

static void close_duty(void *self, supervisor *sup) {
    image_duty *d = self;
    (void)sup;
    worker_cancel(&d->checking);
    worker_cancel(&d->preparing);
    free(d->refusal);
    free(d);
}

static const char *image_to_restore(const supervisor *sup) {
    const char *chosen = supervisor_resuming_from(sup);
    return checkpoint_name_is_image(chosen) ? chosen : NULL;
}

static bool ready_node(const supervisor *sup, strvec *notes, errinfo *err) {
    AUTO_FREE char *dir = settings_path(supervisor_resolved(sup), "checkpoint.dir");
    const run_state *state = supervisor_state(sup);
    const run_attempt *last = run_state_last_attempt(state);
    AUTO_FREE opt_real *ends = mem_alloc(state->attempt_count + 1, sizeof *ends);
    for (size_t i = 0; i < state->attempt_count; i++)
        ends[i + 1] = state->attempts[i].ended;
    image_return back = {image_to_restore(sup), supervisor_run(sup)->dir, &state->where.nodes[0],
                         (int64_t)state->attempt_count, .ends = ends};
    back.stands_in =
        last && image_is_blamed(last->evidence) && !str_equal(last->checkpoint, back.image);
    image_remove_draft(dir, back.run_dir);
    return !back.image || image_prepare(&back, notes, err) ||
           error_wrap(err, "%s cannot be restored here, and stays", path_name(back.image));
}

static json_t *prepare_node(void *sup) {
    AUTO_STRVEC notes = {0};
    errinfo err;
    bool is_ready = ready_node(sup, &notes, &err);
    return json_pack("{so so}", "notes", jsonx_texts(&notes), "error",
                     jsonx_text(is_ready ? NULL : err.text));
}

static json_t *check_host(void *unused) {
    AUTO_FREE char *version = NULL;
    errinfo err;
    (void)unused;
    bool is_fit = image_check_host(&version, &err) ||
                  error_wrap(&err, "checkpoint.method = process cannot work here");
    return json_pack("{so}", "error", jsonx_text(is_fit ? NULL : err.text));
}

/* Starts the task unless it is under way. True once it has succeeded; a failure ends the run. */
static bool see_through(supervisor *sup, worker *w, worker_task task) {
    AUTO_JSON *result = NULL;
    AUTO_STRVEC notes = {0};
    errinfo err;
    if (!worker_is_busy(w) && !worker_start(w, task, sup, &err))
        supervisor_end(sup, RUN_FAILED, NULL, err.text);
    if (!worker_collect(w, &result))
        return false;
    jsonx_get_texts(result, "notes", &notes);
    for (size_t i = 0; i < notes.count; i++)
        supervisor_note(sup, NOTE_INFO, "%s", notes.items[i]);
    AUTO_FREE char *error =
        result ? jsonx_dup_text(result, "error") : str_dup("a worker process was killed");
    if (error)
        supervisor_end(sup, RUN_FAILED, NULL, error);
    return !error;
}

static bool prepare(void *self, supervisor *sup) {
    image_duty *d = self;
    if (!settings_saves_process(supervisor_resolved(sup)))
        return true;
    d->is_checked = d->is_checked || see_through(sup, &d->checking, check_host);
    return d->is_checked && see_through(sup, &d->preparing, prepare_node);
}

/* The host is checked while the duties before this one prepare. */
static void check_early(image_duty *d, supervisor *sup) {
    if (supervisor_phase_of(sup) != PHASE_PREPARE) {
        worker_cancel(&d->checking);
        worker_cancel(&d->preparing);
        d->is_checked = false;
    } else if (!d->is_checked && !worker_is_busy(&d->checking) &&
               settings_saves_process(supervisor_resolved(sup))) {
        worker_start(&d->checking, check_host, NULL, NULL);
    }
}

static bool launch(void *self, supervisor *sup, const settings *resolved, errinfo *err) {
    const char *image = image_to_restore(sup);
    AUTO_STRVEC argv = {0};
    (void)self;
    if (image && !settings_saves_process(resolved))
        return error_fail(err, "%s is an image, which needs checkpoint.method = process", image);
    if (image && settings_trainer_argv(resolved, &argv, NULL) && !image_has_command(image, &argv))
        supervisor_note(sup, NOTE_WARNING,
                        "the command has changed, but an image goes on with the one that it had");
    return true;
}

static void take_point(void *self, supervisor *sup, const score_point *point) {
    image_duty *d = self;
    (void)sup;
    (void)point;
    d->has_scored = true;
}

static void tell_doubt(supervisor *sup, const node_report *node) {
    supervisor_note(sup, NOTE_ATTENTION, IMAGE_DOUBT "%s: %s",
                    str_ends_with(node->save_order, ORDER_LAST) ? " after this stop" : "",
                    node->save_doubt);
}

static void follow_answers(image_duty *d, supervisor *sup, const node_report *node) {
    const char *refusal = node->save_reached ? NULL : node->save_text;
    if (str_equal(d->order, node->save_order) || supervisor_is_stopping(sup) ||
        node->ranks[0].exited)
        return;
    STR_COPY(d->order, node->save_order);
    d->has_saved |= checkpoint_name_is_image(node->save_text);
    if (refusal && !str_equal(refusal, d->refusal) && !str_ends_with(d->order, ORDER_LAST))
        supervisor_note(sup, NOTE_ATTENTION, "the trainer cannot be saved, and runs on: %s",
                        refusal);
    if (!refusal && d->refusal)
        supervisor_note(sup, NOTE_ATTENTION, "the trainer can be saved now");
    str_replace(&d->refusal, refusal);
    if (node->save_doubt[0] && !d->has_doubted)
        tell_doubt(sup, node);
    d->has_doubted |= node->save_doubt[0] != '\0';
}

/* Real saves tell as much, so a trainer that has made or come from an image needs none. */
static void rehearse(image_duty *d, supervisor *sup, const run_attempt *attempt) {
    const char *latest = supervisor_state(sup)->checkpoint;
    bool is_due = d->timed_rehearsals < COUNT_OF(rehearsal_seconds) &&
                  clock_steady() > d->began + rehearsal_seconds[d->timed_rehearsals];
    if (d->is_rehearsed || (!is_due && !d->has_scored) || attempt->motive != STOP_NONE ||
        supervisor_state(sup)->pause.progress != PAUSE_NONE || supervisor_save_is_pending(sup) ||
        d->has_saved || checkpoint_name_is_image(latest))
        return;
    d->timed_rehearsals += is_due;
    d->is_rehearsed = d->has_scored;
    free(supervisor_order_save_as(sup, ORDER_REHEARSAL));
}

static void tick(void *self, supervisor *sup) {
    image_duty *d = self;
    const run_attempt *attempt = run_state_open_attempt(supervisor_state(sup));
    const attempt_report *report = supervisor_report(sup);
    check_early(d, sup);
    if (supervisor_phase_of(sup) != PHASE_RUN || !attempt || !report->node_count ||
        !report->nodes[0].rank_count || !settings_saves_process(supervisor_resolved(sup)))
        return;
    if (attempt->number != d->attempt)
        *d = (image_duty){
            .attempt = attempt->number, .began = clock_steady(), .refusal = d->refusal};
    follow_answers(d, sup, &report->nodes[0]);
    rehearse(d, sup, attempt);
}

static void exited(void *self, supervisor *sup) {
    const attempt_report *report = supervisor_report(sup);
    (void)self;
    if (report->node_count && report->nodes[0].save_doubt[0] &&
        str_ends_with(report->nodes[0].save_order, ORDER_LAST))
        tell_doubt(sup, &report->nodes[0]);
}

const duty duty_images = {.open = open_duty,
                          .tick = tick,
                          .point = take_point,
                          .prepare = prepare,
                          .launch = launch,
                          .exited = exited,
                          .close = close_duty};
