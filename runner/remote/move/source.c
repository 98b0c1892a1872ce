/* The end of a move on the host that the run leaves; move.h gives the order of the questions.
 * Nothing is removed here. */
#include "base/str.h"
#include "catalog/existing.h"
#include "catalog/survey.h"
#include "config/transplant.h"
#include "control/code.h"
#include "control/control.h"
#include "control/hold.h"
#include "control/resumable.h"
#include "control/write_off.h"
#include "os/clock.h"
#include "os/file.h"
#include "remote/move/history.h"
#include "remote/move/offer.h"
#include "remote/project.h"
#include "remote/questions.h"
#include "run/events.h"
#include "run/labels.h"
#include "status/find.h"
#include "status/outputs.h"

enum { ASK_AGAIN_SECONDS = 2, MOST_ASKS = 5 };

typedef struct {
    run run;
    strvec assignments;
    settings *written, *resolved;
    catalog catalog;
    observation seen;
} source;

#define AUTO_MOVE_SOURCE AUTO(source_free) source

static void source_free(source *s) {
    run_close(&s->run);
    strvec_free(&s->assignments);
    settings_free(&s->written);
    settings_free(&s->resolved);
    catalog_free(&s->catalog);
    observe_free(&s->seen);
}

static bool check_kind(source *s, errinfo *err) {
    const run *r = &s->run;
    AUTO_SUMMARY summary = {0};
    if (run_is_sweep(r) || json_object_get(r->manifest, "sweep"))
        return error_usage(err, "%s is %s, which stays on one host", r->id,
                           run_is_sweep(r) ? "a sweep" : "a trial of a sweep");
    if (!hold_check(&s->run, false, err))
        return false;
    if (!status_of_run(r->id, &summary) || summary.status == RUN_UNKNOWN)
        return error_fail(err, "the state of %s is unknown: %s", r->id,
                          summary.reason ? summary.reason : "it is gone");
    if (summary.status != RUN_FINISHED || s->assignments.count)
        return true;
    error_fail(err, "%s has finished", r->id);
    return error_hint(
        err,
        "`runner pull --best --run %s` fetches its model; KEY=VALUE would let it train further.",
        r->id);
}

/* Of the user's words only those that say how to resume count here. */
static bool load_settings(source *s, errinfo *err) {
    AUTO_STRVEC telling = {0};
    AUTO_FREE char *config_path = NULL;
    for (size_t i = 0; i < s->assignments.count; i++) {
        const char *word = s->assignments.items[i];
        if (str_starts_with(word, "trainer.resumeArgs=") || str_starts_with(word, "restart.max=") ||
            str_starts_with(word, "when.resume."))
            strvec_add(&telling, word);
    }
    const run_attempt *last = run_state_last_attempt(&s->run.state);
    settings_context context =
        run_context(s->run.id, s->run.dir, last ? last->number : 1,
                    last ? (int64_t)placement_gpu_total(&last->where) : 1, &config_path);
    return (s->written = run_settings(&s->run, err)) &&
           run_assign_all(s->written, &telling, SETTINGS_COMMAND_LINE, err) &&
           (s->resolved = settings_resolve(s->written, &context, err));
}

static bool saves_on_request(const source *s) {
    return settings_integer(s->resolved, "checkpoint.signal").known;
}

static bool check_unstarted(const source *s, errinfo *err) {
    AUTO_FREE char *waiting = NULL;
    ckpt_check_existing(s->resolved, &waiting, NULL);
    if (!str_is_empty(settings_text(s->written, "run.after")))
        return error_fail(err, "%s has yet to start after runs of its host", s->run.id);
    return !waiting || error_fail(err, "%s has yet to start from %s, which would stay behind",
                                  s->run.id, waiting);
}

static bool check_resumable(const source *s, errinfo *err) {
    const run *r = &s->run;
    if (!r->state.attempt_count)
        return check_unstarted(s, err);
    if (settings_is(s->written, "checkpoint.method", "process"))
        return error_fail(err, "%s is saved as a process, which goes on only on its own host",
                          r->id);
    if (!run_is_told_to_resume(r, s->written, &s->catalog)) {
        error_fail(err,
                   "nothing tells the trainer of %s to load a checkpoint, so it would start "
                   "afresh",
                   r->id);
        return error_hint(err, "Add 'trainer.resumeArgs=--resume ${run.checkpoint}', or "
                               "restart.max=3 if it finds its checkpoint itself.");
    }
    if (catalog_latest(&s->catalog) || (r->state.status == RUN_RUNNING && saves_on_request(s)))
        return true;
    error_fail(err, "%s has no good checkpoint to go on from", r->id);
    return error_hint(err, "Wait until it has saved, or start afresh with `runner rerun`.");
}

static bool has_left(const source *s) {
    return s->run.state.move.stage == MOVE_LEFT;
}

/* Reads the run, and fails unless it has left or could go on elsewhere. */
static bool examine(const question *q, source *s, errinfo *err) {
    AUTO_FREE char *word = jsonx_dup_text(q->fields, "run");
    jsonx_get_texts(q->fields, "assignments", &s->assignments);
    if (!run_find(&s->run, word, err) || !run_write_off_if_silent(s->run.id, false, err) ||
        !load_settings(s, err))
        return false;
    outputs_observe(&s->run, &s->seen);
    return has_left(s) || (check_kind(s, err) && catalog_read_current(&s->run, &s->catalog, err) &&
                           check_resumable(s, err));
}

/* A run of release 0.1.0 has no snapshot, and would be resumed with the files as they are. */
static bool name_code(source *s, errinfo *err) {
    AUTO_SPEC spec = {0};
    AUTO_RUN_CODE code = {0};
    if (!settings_flag(s->written, "code.freeze") || settings_text(s->written, CODE_KEY))
        return true;
    code_foresee_spec(s->written, s->run.id, &spec);
    if (!code_take(s->written, &spec, NULL, &code, err))
        return false;
    AUTO_FREE char *setting = run_code_setting(&code);
    return settings_assign(s->written, CODE_KEY, setting, SETTINGS_COMMAND_LINE, err);
}

static void add_run(const source *s, json_t *fields) {
    const run *r = &s->run;
    AUTO_LABELS labels = labels_read(r->dir);
    AUTO_FREE char *dir = settings_path(s->resolved, "trainer.dir");
    json_t *manifest = json_deep_copy(r->manifest);
    json_object_del(manifest, "settings");
    labels_add_to_json(&labels, fields);
    jsonx_set(fields, "manifest", manifest);
    jsonx_set_text(fields, "id", r->id);
    jsonx_set_text(fields, "host", proc_host_name());
    jsonx_set_text(fields, "identity", hold_identity(r).hex);
    jsonx_set_text(fields, "version", hold_version(r).hex);
    jsonx_set_int(fields, "attempts", (int64_t)r->state.attempt_count);
    jsonx_set_text(fields, "trainer_dir", dir);
    json_object_set_new(fields, "code", project_of_run(r, s->written));
    jsonx_set(fields, "settings", settings_for_move(s->written));
    if (!has_left(s))
        return;
    jsonx_set_text(fields, "key", r->state.move.key);
    jsonx_set_text(fields, "reason", r->state.reason);
}

static bool describe(source *s, bool is_final, message *answer, errinfo *err) {
    AUTO(offer_free) offer o = {&s->run, s->resolved, &s->catalog, .seen = &s->seen};
    if (!has_left(s) && (!name_code(s, err) || !offer_list(&o, answer->fields, err)))
        return false;
    add_run(s, answer->fields);
    return has_left(s) || !is_final ||
           (offer_hash(&o, err) && history_read(&s->run, &answer->bytes, err));
}

/* {run, assignments} -> an offer. It changes nothing. */
bool answer_move_describe(const question *q, message *answer, errinfo *err) {
    AUTO_MOVE_SOURCE s = {0};
    return examine(q, &s, err) && describe(&s, false, answer, err);
}

/* Until its ending is on record, since only then have its checkpoints been judged. */
static bool stop(run *r, errinfo *err) {
    int asks = 0;
    for (double ask_again = 0;; clock_sleep(0.05)) {
        bool is_unowned = run_owner_life(r, NULL, NULL) == PROC_GONE;
        if (r->state.ended.known && is_unowned)
            return true;
        if (clock_steady() < ask_again)
            continue;
        AUTO_SUMMARY summary = {0};
        if (status_of_run(r->id, &summary) && summary.status == RUN_UNKNOWN)
            return error_fail(err, "the state of %s is unknown: %s", r->id, summary.reason);
        if (asks == MOST_ASKS)
            return error_fail(err, "the ending of %s cannot be recorded in %s", r->id, r->dir);
        bool asks_now = !r->state.ended.known &&
                        (is_unowned || ask_again == 0 || run_status_has_ended(summary.status));
        if (asks_now && !control_stop(r, false, err))
            return false;
        asks += asks_now && is_unowned;
        ask_again = clock_steady() + ASK_AGAIN_SECONDS;
    }
}

/* The same, but it saves and stops the run first. The bytes are its history. */
bool answer_move_stop(const question *q, message *answer, errinfo *err) {
    AUTO_MOVE_SOURCE before = {0};
    AUTO_MOVE_SOURCE after = {0};
    if (!examine(q, &before, err))
        return false;
    run *r = &before.run;
    bool is_training = r->state.attempt_count && !r->state.ended.known;
    if (is_training && !catalog_latest(&before.catalog) && !control_ask(r, "save", NULL, NULL, err))
        return error_wrap(err, "%s has no checkpoint to go on from", r->id);
    if (is_training && !saves_on_request(&before))
        notes_add(answer->fields, "%s has no checkpoint.signal, so it goes on from its last save",
                  r->id);
    return stop(r, err) && examine(q, &after, err) && describe(&after, true, answer, err);
}

/* {pieces} -> their bytes */
bool answer_move_read(const question *q, message *answer, errinfo *err) {
    const json_t *pieces = json_object_get(q->fields, "pieces");
    for (size_t i = 0; i < json_array_size(pieces); i++) {
        AUTO_PIECE p = {0};
        if (!piece_from_json(json_array_get(pieces, i), answer->bytes.length, &p, err))
            return false;
        size_t expected = answer->bytes.length + p.length;
        if (!file_read_range(p.path, p.offset, p.length, &answer->bytes, err))
            return false;
        if (answer->bytes.length != expected)
            return error_fail(err, "%s has changed since the run stopped", p.path);
    }
    return true;
}

/* {run, version, key, to, shared}: holds the run for good, unless it has changed since that offer.
 */
bool answer_move_leave(const question *q, message *answer, errinfo *err) {
    AUTO_FREE char *id = jsonx_dup_text(q->fields, "run");
    AUTO_FREE char *to = jsonx_dup_text(q->fields, "to");
    AUTO_FREE char *text = str_format("moved to %s", to ? to : "another host");
    AUTO_RUN r = {0};
    (void)answer;
    return run_find(&r, id, err) &&
           hold_record(&r, jsonx_word(q->fields, "version"),
                       events_move(MOVE_LEFT, jsonx_word(q->fields, "key"), text,
                                   json_object_get(q->fields, "shared")),
                       err);
}
