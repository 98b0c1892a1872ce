/* Has each attempt run its snapshot: in the project while that still holds the same code, and
 * otherwise, or with trainer.workspace = own, in a mirror. */
#include "control/code.h"
#include "base/str.h"
#include "base/workspace.h"
#include "control/edits.h"
#include "launch/setup.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/hang.h"
#include "os/path.h"
#include "os/worker.h"
#include "snapshot/kinds.h"
#include "snapshot/take.h"
#include "status/outputs.h"
#include "store/store.h"
#include "supervisor/duty.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

/* An attempt of fewer seconds than this is over before anyone has edited anything. */
static const double QUICKEST_EDIT = 0.25;
/* Syncing takes at most this long at a time, and about a fiftieth of all the time. */
static const double SYNC_STEP = 0.03, SYNC_REST = 50;

typedef struct {
    const supervisor *sup;
    worker work;
    mirror mirror; /* of the attempt; no prefix if it has none */
    mirror_sync *sync;
    double next_sync; /* clock_steady */
    bool has_looked;  /* for edits, at the end of the attempt's start-up */
    strvec admitted;  /* the warnings of the last worker, which the next may repeat */
    bool is_settling, has_waited;
} code_duty;

static const char *run_dir(const code_duty *d) {
    return supervisor_run(d->sup)->dir;
}

static void forget_mirror(code_duty *d) {
    mirror_sync_free(&d->sync);
    mirror_free(&d->mirror);
}

static bool take_up_mirror(code_duty *d, errinfo *err) {
    forget_mirror(d);
    if (!code_has_mirror(run_dir(d)))
        return true;
    if (!code_read_mirror(run_dir(d), &d->mirror, err))
        return false;
    d->sync = d->mirror.own || !d->mirror.ready ? NULL : mirror_sync_new(&d->mirror);
    return true;
}

/* A process image has its folder and open files in the mirror, by their paths there. So the mirror
 * stands from one attempt to the next, until the trainer has succeeded or the run is removed. */
static bool may_hold_image(const code_duty *d) {
    return d->sync && settings_saves_process(supervisor_settings(d->sup));
}

static bool holds_image(const code_duty *d) {
    const run_attempt *last = run_state_last_attempt(supervisor_state(d->sup));
    return may_hold_image(d) && code_is_in_image(supervisor_run(d->sup)) && last &&
           (last->motive != STOP_NONE || !attempt_succeeded(last));
}

static void *open_duty(supervisor *sup) {
    code_duty *d = mem_alloc(1, sizeof *d);
    d->sup = sup;
    take_up_mirror(d, NULL);
    return d;
}

/* A worker's answer is {"warnings": [...]}, with "note" or "error" if there is one. */
static json_t *answer_of(bool ok, const errinfo *err, const strvec *warnings, const char *note) {
    json_t *answer = json_object();
    jsonx_set(answer, "warnings", jsonx_texts(warnings));
    jsonx_set_text(answer, "note", note);
    jsonx_set_text(answer, "error", ok ? NULL : err->text);
    jsonx_set(answer, "disk_full", json_boolean(!ok && err->system == ENOSPC));
    return answer;
}

static void pass_on(code_duty *d, supervisor *sup, const json_t *answer) {
    AUTO_STRVEC warnings = {0};
    AUTO_FREE char *note = jsonx_dup_text(answer, "note");
    jsonx_get_texts(answer, "warnings", &warnings);
    if (note)
        supervisor_note(sup, NOTE_INFO, "%s", note);
    for (size_t i = 0; i < warnings.count; i++)
        if (!strvec_contains(&d->admitted, warnings.items[i]))
            supervisor_note(sup, NOTE_WARNING, "%s", warnings.items[i]);
    strvec_free(&d->admitted);
    strvec_extend(&d->admitted, &warnings);
}

/* Sorts the files that differ from the snapshot into edits and what runs wrote. */
static void find_edits(const run_code *code, recent_outputs *outputs, strvec *edits, mirror *m) {
    AUTO_STRVEC changed = {0};
    snapshot_list_changed(&code->files, code->root, &changed);
    for (size_t i = 0; i < changed.count; i++) {
        AUTO_FREE char *path = path_join(code->root, changed.items[i]);
        bool is_output =
            !m->own && kind_of_file(path) != KIND_SOURCE && recent_outputs_have(outputs, path);
        strvec_add(is_output ? &m->outputs : edits, changed.items[i]);
    }
    for (size_t i = 0; !m->own && i < code->files.count; i++) {
        const char *path = code->files.entries[i].path;
        if (kind_is_data(kind_of_file(path)) && !strvec_contains(edits, path))
            strvec_add(&m->outputs, path);
    }
}

/* Only a new survey tells a new module from one that was left out. */
static void find_intruders(const code_duty *d, const run_code *code, recent_outputs *outputs,
                           strvec *edits) {
    const settings *written = supervisor_settings(d->sup);
    AUTO_SPEC spec = {0};
    AUTO_RUN_CODE now = {0};
    AUTO_STRVEC found = {0};
    code_foresee_spec(written, supervisor_run(d->sup)->id, &spec);
    if (code->digest && code_survey(written, &spec, &now, NULL) && !now.report.warning &&
        str_equal(now.root, code->root))
        snapshot_list_intruders(&code->files, &now.files, &found);
    for (size_t i = 0; i < found.count; i++) {
        AUTO_FREE char *path = path_join(code->root, found.items[i]);
        if (!recent_outputs_have(outputs, path))
            strvec_add(edits, found.items[i]);
    }
}

/* Beside the project's files it shares their disk, so that outputs move by a rename. */
static char *choose_prefix(const code_duty *d, const mirror *m) {
    AUTO_FREE char *own_dir = path_canonical(run_dir(d));
    const char *base = m->own || access(m->work, W_OK) == 0 ? m->work : own_dir;
    return str_format("%s/%s/%s", base, m->own ? WORKSPACE_OWN : WORKSPACE_FROZEN,
                      supervisor_run(d->sup)->id);
}

typedef struct {
    recent_outputs recent;
    char *checkpoint_dir; /* in the project, of one that lies in the run's own folder */
} known_outputs;

static void known_outputs_free(known_outputs *known) {
    recent_outputs_free(&known->recent);
    free(known->checkpoint_dir);
}

static bool is_output(void *context, const char *path) {
    known_outputs *known = context;
    return str_equal(path, known->checkpoint_dir) || recent_outputs_have(&known->recent, path);
}

static bool lay_out(const code_duty *d, mirror *m, const strvec *edits, known_outputs *known,
                    strvec *warnings, errinfo *err) {
    const settings *resolved = supervisor_resolved(d->sup);
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC named = {0};
    AUTO_FREE char *saves = settings_path(resolved, "checkpoint.dir");
    settings_trainer_argv(resolved, &argv, NULL);
    code_list_named(&argv, m->work, &named);
    m->prefix = choose_prefix(d, m);
    AUTO_FREE char *work = mirror_place(m, m->work);
    if (!mirror_begin(m, err) || !code_record_mirror(run_dir(d), m, err))
        return false;
    if (path_below(saves, work) && !strstr(saves, "/..")) {
        known->checkpoint_dir = str_dup(saves + strlen(m->prefix));
        if (!disk_make_dirs(saves, DISK_SHARED_DIR, err))
            return false;
    }
    m->ready = mirror_lay_out(m, &(mirror_plan){edits, &named, is_output, known}, warnings, err);
    return m->ready && code_record_mirror(run_dir(d), m, err);
}

static bool make_folder(const code_duty *d, char **note, strvec *warnings, errinfo *err) {
    const settings *resolved = supervisor_resolved(d->sup);
    AUTO_FREE char *dir = settings_path(resolved, "trainer.dir");
    AUTO_RUN_CODE code = {0};
    AUTO_STRVEC edits = {0};
    AUTO(known_outputs_free) known_outputs known = {0};
    AUTO_MIRROR m = {.own = settings_is(resolved, "trainer.workspace", "own")};
    if (!code_hand_back(run_dir(d), NULL, warnings, err))
        return false;
    /* It may only be unmounted, and is not to be made anew. */
    if (!file_is_dir(dir))
        return true;
    if (!code_load(resolved, dir, &code, err))
        return error_hint(err, "`runner resume %s` runs the code as it is now.",
                          supervisor_run(d->sup)->id);
    find_edits(&code, &known.recent, &edits, &m);
    find_intruders(d, &code, &known.recent, &edits);
    if (!edits.count && !m.own)
        return true;
    AUTO_FREE char *names = code_name_files(&edits);
    bool was_sent = settings_text(resolved, SETTINGS_SOURCE_KEY);
    *note = edits.count && !was_sent
                ? str_format("runs its own code, not the later changes to %s", names)
                : NULL;
    m.root = TAKE(code.root);
    m.work = TAKE(code.work);
    m.digest = TAKE(code.digest);
    m.code = code.files;
    code.files = (snapshot){0};
    return lay_out(d, &m, &edits, &known, warnings, err) ||
           error_wrap(err, "cannot lay out the run's code");
}

static json_t *prepare_in_worker(void *self) {
    AUTO_STRVEC warnings = {0};
    AUTO_FREE char *note = NULL;
    errinfo err;
    bool ok = make_folder(self, &note, &warnings, &err);
    return answer_of(ok, &err, &warnings, note);
}

static json_t *hand_back_in_worker(void *self) {
    const code_duty *d = self;
    AUTO_STRVEC warnings = {0};
    errinfo err;
    if (!code_hand_back(run_dir(d), d->sync, &warnings, &err))
        strvec_add(&warnings, err.text);
    return answer_of(true, NULL, &warnings, NULL);
}

/* An attempt that runs in the project reads its code only after it has started. */
static json_t *find_live_edits(void *self) {
    const code_duty *d = self;
    AUTO_STRVEC warnings = {0};
    AUTO_FREE char *note = NULL;
    edits_admit(supervisor_run(d->sup), supervisor_resolved(d->sup), &warnings, &note);
    return answer_of(true, NULL, &warnings, note);
}

/* Its snapshot was taken a moment ago, by a command that is still waiting for it to start. An edit
 * since then is one in the trainer's start-up, which find_live_edits reports. */
static bool is_just_made(const code_duty *d) {
    const run *r = supervisor_run(d->sup);
    return jsonx_get_flag(r->manifest, "code_is_new") && supervisor_number(d->sup) == 1 &&
           !d->has_waited && !r->state.attempt_count &&
           fabs(clock_now() - jsonx_get_real(r->manifest, "created").value) < 1;
}

static bool prepare(void *self, supervisor *sup) {
    code_duty *d = self;
    const settings *resolved = supervisor_resolved(sup);
    AUTO_JSON *answer = NULL;
    errinfo err = {.text = "the process that lays out the run's code was killed"};
    bool needs_mirror =
        settings_is(resolved, "trainer.workspace", "own") || code_has_mirror(run_dir(d));
    if (holds_image(d) && !worker_is_busy(&d->work))
        return true;
    if (!needs_mirror && !worker_is_busy(&d->work) &&
        (!settings_text(resolved, CODE_KEY) || is_just_made(d)))
        return true;
    if (worker_is_busy(&d->work) ? !worker_collect(&d->work, &answer)
                                 : worker_start(&d->work, prepare_in_worker, d, &err))
        return false;
    pass_on(d, sup, answer);
    AUTO_FREE char *error = jsonx_dup_text(answer, "error");
    if (!answer || error || !take_up_mirror(d, &err))
        supervisor_end(sup, RUN_FAILED, jsonx_get_flag(answer, "disk_full") ? "disk_full" : NULL,
                       error ? error : err.text);
    return true;
}

static void put_first(strvec *env, const char *variable, const char *folder) {
    const char *given = strvec_lookup(env, variable);
    const char *before = given ? given : getenv(variable);
    AUTO_FREE char *search =
        str_is_empty(before) ? str_dup(folder) : str_format("%s:%s", folder, before);
    strvec_assign(env, variable, search);
}

static bool amend(void *self, supervisor *sup, attempt_spec *spec, errinfo *err) {
    const code_duty *d = self;
    (void)sup;
    if (!d->mirror.prefix)
        return true;
    AUTO_FREE char *attempt_dir = store_attempt_dir(run_dir(d), spec->attempt);
    AUTO_FREE char *hook = path_join(attempt_dir, "python");
    AUTO_FREE char *work = mirror_place(&d->mirror, d->mirror.work);
    str_replace(&spec->dir, work);
    mirror_redirect(&d->mirror, &spec->argv, &spec->env);
    mirror_redirect_shell(&d->mirror, &spec->setup);
    if (strvec_lookup(&spec->env, "PATH"))
        put_first(&spec->env, "PATH", hook);
    if (spec->setup)
        strvec_assign(&spec->env, SETUP_LATE_PYTHONPATH, hook);
    else
        put_first(&spec->env, "PYTHONPATH", hook);
    return mirror_write_hooks(&d->mirror, hook, err);
}

static void sync_fully(void *self, supervisor *sup) {
    const code_duty *d = self;
    (void)sup;
    /* The first only finishes the round that is under way. */
    for (int round = 0; d->sync && round < 2 && hang_servers_answer(); round++)
        mirror_sync_step(d->sync, 1);
}

/* By now checkpoint.dir and trainer.configFile are in the project, and need their links. */
static bool launch(void *self, supervisor *sup, const settings *resolved, errinfo *err) {
    code_duty *d = self;
    (void)resolved, (void)err;
    d->has_looked = false;
    sync_fully(self, sup);
    return true;
}

static bool runs_live_code(const code_duty *d) {
    return !d->mirror.prefix && settings_text(supervisor_resolved(d->sup), CODE_KEY);
}

static void tick(void *self, supervisor *sup) {
    code_duty *d = self;
    AUTO_JSON *answer = NULL;
    d->has_waited |= supervisor_state(sup)->reason != NULL;
    if (supervisor_phase_of(sup) != PHASE_RUN)
        return;
    const run_attempt *last = run_state_last_attempt(supervisor_state(sup));
    if (!d->has_looked && runs_live_code(d) &&
        clock_now() - last->started > EDITS_STARTUP_SECONDS) {
        worker_start(&d->work, find_live_edits, d, NULL);
        d->has_looked = true;
    }
    if (worker_collect(&d->work, &answer))
        pass_on(d, sup, answer);
    double began = clock_steady();
    if (!d->sync || began < d->next_sync || !hang_servers_answer())
        return;
    double spent = clock_cpu();
    mirror_sync_step(d->sync, SYNC_STEP);
    d->next_sync = began + fmax(SYNC_REST * (clock_cpu() - spent), 3 * (clock_steady() - began));
}

static bool settle(void *self, supervisor *sup) {
    code_duty *d = self;
    AUTO_JSON *answer = NULL;
    const run_attempt *last = run_state_last_attempt(supervisor_state(sup));
    if (may_hold_image(d))
        return true;
    if (!d->is_settling) {
        worker_cancel(&d->work);
        if (d->mirror.prefix)
            worker_start(&d->work, hand_back_in_worker, d, NULL);
        else if (runs_live_code(d) && last->ended.value - last->started >= QUICKEST_EDIT &&
                 !supervisor_has_given_up(sup))
            worker_start(&d->work, find_live_edits, d, NULL);
    }
    d->is_settling = true;
    if (worker_is_busy(&d->work) && !worker_collect(&d->work, &answer))
        return supervisor_has_given_up(sup);
    pass_on(d, sup, answer);
    d->is_settling = false;
    forget_mirror(d);
    return true;
}

static void summarise(void *self, const supervisor *sup, run_summary *summary) {
    (void)self;
    free(summary->workdir);
    summary->workdir = settings_work_dir(supervisor_resolved(sup));
}

/* For a run that ends without settling, as when it is stopped while its code is laid out. */
static void end(void *self, supervisor *sup) {
    code_duty *d = self;
    worker_cancel(&d->work);
    d->is_settling = false;
    if (!code_has_mirror(run_dir(d)) || holds_image(d))
        return;
    worker_start(&d->work, hand_back_in_worker, d, NULL);
    AUTO_JSON *answer =
        worker_await(&d->work, supervisor_lacks_folder(sup) ? HANG_PATIENCE : INFINITY);
    if (!answer)
        supervisor_note(sup, NOTE_WARNING,
                        "new files may still be among its frozen code; `resume` or `rm` moves "
                        "them to the project");
    pass_on(d, sup, answer);
    forget_mirror(d);
}

static void close_duty(void *self, supervisor *sup) {
    code_duty *d = self;
    (void)sup;
    worker_cancel(&d->work);
    forget_mirror(d);
    strvec_free(&d->admitted);
    free(d);
}

const duty duty_code = {.open = open_duty,
                        .tick = tick,
                        .prepare = prepare,
                        .amend = amend,
                        .launch = launch,
                        .exited = sync_fully,
                        .settle = settle,
                        .summarise = summarise,
                        .end = end,
                        .close = close_duty};
