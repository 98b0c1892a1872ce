#include "sweep/trials.h"

#include "base/str.h"
#include "base/units.h"
#include "cluster/batch.h"
#include "cluster/cluster.h"
#include "control/control.h"
#include "control/forget.h"
#include "os/clock.h"
#include "run/events.h"
#include "status/status.h"
#include "sweep/board.h"
#include "sweep/create.h"
#include "sweep/suggest.h"

#include <inttypes.h>
#include <string.h>

enum { CORES_PER_CPU_TRIAL = 4, JOBS_AT_ONCE = 32, MOST_UNSTARTED_IN_A_ROW = 20 };
enum { LOG_BYTES_PER_TURN = 2 << 20, SUPERVISOR_CHECK_SECONDS = 5 };
enum { FIRST_REFUSAL_PAUSE = 2, LONGEST_REFUSAL_PAUSE = 300 };

static sweep_trial *trial_of(const controller *c, const live_trial *live) {
    return &c->state.trials[live->index];
}

static char *point_key(int64_t point) {
    return str_format("%" PRId64, point);
}

static void note_point(controller *c, int64_t point) {
    AUTO_FREE char *key = point_key(point);
    jsonx_set(c->points, key, json_true());
}

static bool has_point(const controller *c, int64_t point) {
    AUTO_FREE char *key = point_key(point);
    return json_object_get(c->points, key);
}

static bool record_trial(controller *c, const char *id, int64_t point, const strvec *values) {
    bool again = has_point(c, point);
    note_point(c, point);
    return controller_record(c, events_trial(id, point, values, again), true);
}

static void announce_ending(controller *c, const sweep_trial *trial, const run_summary *s) {
    AUTO_FREE char *values = strvec_join(&trial->values, " ");
    AUTO_BUFFER text = {0};
    buffer_addf(&text, "%s (%s) %s", trial->id, values, run_status_name(s->status));
    if (s->metric && s->best.known)
        buffer_addf(&text, " with %s %s", s->metric, units_score(s->best).text);
    if (s->reason)
        buffer_addf(&text, ": %s", s->reason);
    controller_record(c, events_note(NOTE_INFO, text.data), false);
}

static void close_trial(live_trial *live) {
    feed_close(&live->feed);
    summary_free(&live->summary);
    run_close(&live->run);
}

/* NULL, and settled, if the trial has been removed or cannot be read. */
static live_trial *open_trial(controller *c, size_t index) {
    live_trial live = {.index = index, .checked_at = clock_steady()};
    const char *id = c->state.trials[index].id;
    if (!run_open(&live.run, id, NULL) || !status_of_run(id, &live.summary)) {
        close_trial(&live);
        controller_record(c, events_settled(id, RUN_LOST, false), false);
        return NULL;
    }
    if (settings_integer(c->settings, "sweep.halving").known && !c->state.trials[index].again)
        live.feed = feed_open(&live.run, NULL, NULL, NULL);
    *ARRAY_ADD(c->live, c->live_count) = live;
    return &c->live[c->live_count - 1];
}

static void record_stray(controller *c, const run *stray) {
    int64_t point = jsonx_get_int(stray->manifest, "point").value;
    AUTO_STRVEC values = {0};
    if (c->space.learns)
        jsonx_get_texts(stray->manifest, "values", &values);
    else
        sweep_space_values(&c->space, point, &values);
    record_trial(c, stray->id, point, &values);
}

static bool ended_within_one_epoch(const run_summary *s) {
    return s->status == RUN_FINISHED && s->epoch.value > 0 && s->epoch.value <= 1;
}

static void find_leader(controller *c) {
    AUTO_BOARD board = sweep_board_read(&c->run);
    for (size_t i = 0; i < board.row_count; i++)
        c->within_one_epoch |= ended_within_one_epoch(&board.rows[i].summary);
    if (board.row_count)
        status_of_run(board.rows[0].summary.id, &c->leader);
}

/* A controller can die between creating a trial and recording it. */
static void record_strays(controller *c) {
    AUTO_SUMMARY_LIST recent = status_of_runs(STATUS_RECENT);
    for (size_t i = recent.count; i-- > 0;) {
        const run_summary *s = &recent.items[i];
        AUTO_RUN stray = {0};
        if (str_equal(s->sweep, c->run.id) && !sweep_state_find(&c->state, s->id) &&
            run_open(&stray, s->id, NULL))
            record_stray(c, &stray);
    }
}

/* A lost trial may have finished unseen, and must not be trained again on a guess: not if its log
 * reached the end, nor if its own supervisor has already given it up. */
static bool was_cut_short(const run_summary *s) {
    bool may_have_finished = s->attempt.known && (s->ended.known || s->fraction.value >= 1);
    return s->status == RUN_STOPPED || (s->status == RUN_LOST && !may_have_finished);
}

void trials_take_up(controller *c) {
    trials_let_go(c);
    c->points = json_object();
    c->savers = json_object();
    c->position = c->unstarted = c->unstarted_in_a_row = 0;
    c->jobs_allowed = (opt_int){0};
    c->refusal_pause = 0;
    c->one_at_a_time = sweep_shares_files(c->settings, &c->space);
    for (size_t i = 0; i < c->state.trial_count; i++)
        if (!c->state.trials[i].refused)
            note_point(c, c->state.trials[i].point);
    record_strays(c);
    for (size_t i = 0; i < c->state.trial_count; i++) {
        live_trial *live = c->state.trials[i].settled ? NULL : open_trial(c, i);
        if (!live)
            continue;
        live->interrupted = !trial_of(c, live)->cut && was_cut_short(&live->summary);
        if (!live->interrupted && !run_status_has_ended(live->run.state.status))
            control_supervise(&live->run, NULL);
    }
    find_leader(c);
}

/* A trial that cannot be paused in place stops instead. */
static bool is_held(const controller *c) {
    return c->ending || c->run.state.status == RUN_PAUSED;
}

/* Under sweep.average the first of a setting's trials to reach a rung decides for them all. Their
 * mean would otherwise mix whole trainings with parts of one. */
static bool passes_rung(const controller *c, const sweep_trial *trial, const rung_score *score,
                        bool maximise, int64_t factor) {
    int64_t repeats = sweep_space_repeats(&c->space);
    bool setting_is_cut = false;
    for (size_t i = 0; i < c->state.trial_count; i++) {
        const sweep_trial *other = &c->state.trials[i];
        if (other->point / repeats != trial->point / repeats)
            continue;
        if (other->cut && other->rung <= score->rung)
            setting_is_cut = true;
        else if (other->rung >= score->rung)
            return isfinite(score->value);
    }
    return !setting_is_cut &&
           halving_lets_pass(score, maximise, factor, c->state.scores, c->state.score_count);
}

static void judge(controller *c, live_trial *live) {
    int64_t factor = settings_integer(c->settings, "sweep.halving").value;
    run_refresh(&live->run);
    bool is_over = run_status_has_ended(live->summary.status) && !live->interrupted && !is_held(c);
    if (is_over)
        feed_finish(live->feed, &live->run);
    else if (feed_read(live->feed, &live->run, LOG_BYTES_PER_TURN))
        c->last_change = clock_steady();
    score_progress progress = score_reader_progress(feed_reader(live->feed));
    c->within_one_epoch |= ended_within_one_epoch(&live->summary);
    if (c->within_one_epoch && !progress.total_epochs.known)
        progress.total_epochs = known_int(0);
    AUTO_HISTORY history = score_reader_history(feed_reader(live->feed));
    const sweep_trial *trial = trial_of(c, live);
    for (rung_score score;
         !trial->cut && halving_reach(&history, &progress, factor, trial->rung, &score);) {
        bool cut = !is_over && !passes_rung(c, trial, &score, progress.maximise, factor);
        controller_record(c, events_rung(trial->id, score.rung, score.metric, score.value, cut),
                          false);
    }
}

static void tell(live_trial *live, const char *verb, const char *why) {
    if (str_equal(live->told, verb))
        return;
    AUTO_STRVEC arguments = {0};
    if (why)
        strvec_add(&arguments, why);
    AUTO_FREE char *name = control_post(&live->run, verb, &arguments, NULL);
    /* control_stop also works on a full disk. */
    if (name || (why && control_stop(&live->run, str_equal(verb, "kill"), NULL)))
        live->told = verb;
}

static void pass_orders_on(controller *c, live_trial *live) {
    const sweep_trial *trial = trial_of(c, live);
    if (c->ending) {
        tell(live, c->ending, "its sweep was stopped");
    } else if (trial->cut) {
        AUTO_FREE char *why = str_format("cut by halving at rung %" PRId64, trial->rung);
        tell(live, "stop", why);
    } else if (c->run.state.status == RUN_PAUSED && live->summary.status == RUN_RUNNING) {
        tell(live, "pause", NULL);
    }
}

/* Once an attempt is recorded, its keeper may be about to start the trainer. */
static bool has_no_attempt(run *r) {
    run_refresh(r);
    return !r->state.attempt_count;
}

/* Without one, nobody would see to its checkpoints or restart it. A job has a relay for that. */
static void replace_dead_supervisor(const controller *c, live_trial *live) {
    if (batch_is_wanted(c->settings) ||
        clock_steady() - live->checked_at < SUPERVISOR_CHECK_SECONDS)
        return;
    live->checked_at = clock_steady();
    if (run_owner_life(&live->run, NULL, NULL) == PROC_GONE &&
        !run_status_has_ended(live->run.state.status))
        control_supervise(&live->run, NULL);
}

/* Takes over `seen`. False once the trial is settled. */
static bool tend(controller *c, live_trial *live, const run_summary *seen) {
    const sweep_trial *trial = trial_of(c, live);
    run_status before = live->summary.status;
    summary_free(&live->summary);
    live->summary = *seen;
    if (!seen->id)
        live->summary.status = RUN_LOST;
    run_status status = live->summary.status;
    if (status != before)
        c->last_change = clock_steady();
    bool leads = c->space.averaged ? !c->leader.id : sweep_is_better(&live->summary, &c->leader);
    if (leads || str_equal(c->leader.id, trial->id))
        status_of_run(trial->id, &c->leader);
    if (live->feed && !trial->cut)
        judge(c, live);
    trials_watch_saves(c, live);
    if (!run_status_has_ended(status)) {
        live->interrupted = false;
        pass_orders_on(c, live);
        replace_dead_supervisor(c, live);
        return true;
    }
    live->interrupted = (live->interrupted || is_held(c)) && was_cut_short(&live->summary);
    /* A supervisor that is killed while it waits for a GPU must not leave its values untried. */
    if (seen->id && status == RUN_LOST && !live->interrupted && !live->revived)
        live->interrupted = live->revived = has_no_attempt(&live->run);
    if (live->interrupted && !trial->cut)
        return true;
    announce_ending(c, trial, &live->summary);
    controller_record(c, events_settled(trial->id, status, false), false);
    if (c->space.averaged || trial->again)
        find_leader(c);
    return false;
}

void trials_tend(controller *c) {
    AUTO_STRVEC ids = {0};
    for (size_t i = 0; i < c->live_count; i++)
        strvec_add(&ids, trial_of(c, &c->live[i])->id);
    AUTO_FREE run_summary *seen = status_of_each(&ids).items;
    size_t kept = 0, running = 0;
    for (size_t i = 0; i < c->live_count; i++)
        running += seen[i].id && seen[i].status == RUN_RUNNING;
    c->has_overlapped |= running > 1;
    for (size_t i = 0; i < c->live_count; i++) {
        if (tend(c, &c->live[i], &seen[i]))
            c->live[kept++] = c->live[i];
        else
            close_trial(&c->live[i]);
    }
    c->live_count = kept;
    trials_measure_packing(c);
}

size_t trials_count(const controller *c, run_status in_state) {
    size_t count = 0;
    for (size_t i = 0; i < c->live_count; i++)
        count += c->live[i].summary.status == in_state;
    return count;
}

void trials_unpause(controller *c) {
    for (size_t i = 0; i < c->live_count; i++) {
        c->live[i].told = NULL;
        if (c->live[i].summary.status == RUN_PAUSED)
            tell(&c->live[i], "resume", NULL);
    }
}

static int64_t count_active(const controller *c) {
    int64_t count = 0;
    for (size_t i = 0; i < c->live_count; i++)
        count += !c->live[i].interrupted;
    return count;
}

/* The GPU queue says when GPUs run out, but nothing says so of cores. */
static bool cores_are_taken(const controller *c) {
    size_t on_cpu = 0;
    for (size_t i = 0; i < c->live_count; i++)
        on_cpu += !c->live[i].interrupted && str_equal(c->live[i].summary.gpus, "");
    return on_cpu && on_cpu >= proc_cpu_count() / CORES_PER_CPU_TRIAL;
}

static bool has_room(const controller *c) {
    opt_int parallel =
        c->one_at_a_time ? known_int(1) : settings_integer(c->settings, "sweep.parallel");
    if ((c->jobs_allowed.known && count_active(c) >= c->jobs_allowed.value) ||
        clock_steady() < c->refused_at + c->refusal_pause)
        return false;
    if (batch_is_wanted(c->settings))
        return count_active(c) < (parallel.known ? parallel.value : JOBS_AT_ONCE);
    return !trials_count(c, RUN_QUEUED) && trials_may_pack_another(c, (size_t)count_active(c)) &&
           (parallel.known ? count_active(c) < parallel.value : !cores_are_taken(c));
}

static void warn(controller *c, const char *subject, const errinfo *err) {
    AUTO_FREE char *text = str_format("the trial %s could not start: %s", subject, err->text);
    controller_record(c, events_note(NOTE_WARNING, text), false);
}

/* A trial that this leaves ended is settled on the next turn. */
static void continue_trial(controller *c, live_trial *live) {
    errinfo err;
    AUTO_STRVEC changes = {0};
    const char *code = settings_text(c->settings, CODE_KEY);
    if (code && run_status_has_ended(live->summary.status))
        strvec_assign(&changes, CODE_KEY, code);
    if (!control_ask(&live->run, "resume", &changes, NULL, &err))
        warn(c, live->run.id, &err);
    live->interrupted = false;
    live->told = NULL;
}

static void count_unstarted(controller *c, const strvec *values, const errinfo *err) {
    AUTO_FREE char *listed = strvec_join(values, " ");
    warn(c, listed, err);
    c->unstarted++;
    c->unstarted_in_a_row++;
}

/* Removes the newest trial, so that its point can be tried afresh with the settings of that time.
 */
static void withdraw_refused(controller *c) {
    live_trial *live = &c->live[--c->live_count];
    const sweep_trial *trial = trial_of(c, live);
    AUTO_STRVEC warnings = {0};
    AUTO_FREE char *key = point_key(trial->point);
    if (controller_record(c, events_settled(trial->id, RUN_FAILED, true), true))
        run_forget(trial->id, (forget_options){0}, &warnings, NULL);
    json_object_del(c->points, key);
    close_trial(live);
}

/* Proof that the scheduler takes this sweep's jobs at all. */
static bool has_had_a_job(const controller *c) {
    for (size_t i = 0; i < c->state.trial_count; i++)
        if (!c->state.trials[i].refused)
            return true;
    return false;
}

/* Has the point tried again later. A job counts for a while after its trial has ended, so a limit
 * that was once reached is never lowered. */
static void hold_back(controller *c, const errinfo *refusal) {
    AUTO_BUFFER text = {0};
    if (sched_blame_in(refusal->text) == SCHED_BLAMES_JOB_COUNT &&
        count_active(c) > c->jobs_allowed.value) {
        c->jobs_allowed = known_int(count_active(c));
        buffer_addf(&text, "the scheduler takes no more jobs, so trials run %" PRId64 " at a time",
                    c->jobs_allowed.value);
    } else if (c->refusal_pause == 0) {
        buffer_addf(&text, "the next trial waits, as %.*s", (int)strcspn(refusal->text, "\n"),
                    refusal->text);
    }
    if (text.length)
        controller_record(c, events_note(NOTE_INFO, text.data), false);
    c->position--;
    c->refused_at = clock_steady();
    c->refusal_pause = fmin(fmax(2 * c->refusal_pause, FIRST_REFUSAL_PAUSE), LONGEST_REFUSAL_PAUSE);
}

/* An outage of the runs' folder must not cost a trial. */
static bool may_try_again(controller *c, int *tries) {
    enum { MOST_TRIES = 10 };
    return controller_outwait(c) && ++*tries < MOST_TRIES;
}

static void start_trial(controller *c, int64_t point) {
    errinfo err;
    AUTO_STRVEC values = {0};
    sweep_suggest(&c->run, &c->space, point, &values);
    AUTO_SETTINGS *base = trials_next_settings(c);
    AUTO_FREE char *id = sweep_create_trial(base, c->run.id, point, &values, &err);
    for (int tries = 0; !id && may_try_again(c, &tries);)
        id = sweep_create_trial(base, c->run.id, point, &values, &err);
    if (!id) {
        count_unstarted(c, &values, &err);
        return;
    }
    record_trial(c, id, point, &values);
    live_trial *live = open_trial(c, c->state.trial_count - 1);
    for (int tries = 0; !live && may_try_again(c, &tries);)
        live = open_trial(c, c->state.trial_count - 1);
    bool started = live && control_supervise(&live->run, &err);
    for (int tries = 0; live && !started && may_try_again(c, &tries);)
        started = control_supervise(&live->run, &err);
    if (live && !started) {
        /* It reads as queued for as long as its creator lives, so it cannot be waited for. */
        close_trial(live);
        c->live_count--;
        count_unstarted(c, &values, &err);
        c->unstarted_in_a_row = MOST_UNSTARTED_IN_A_ROW;
    } else if (live && !cluster_await_submission(&live->run, &err)) {
        withdraw_refused(c);
        if (sched_blame_in(err.text) != SCHED_BLAMES_JOB && has_had_a_job(c))
            hold_back(c, &err);
        else
            count_unstarted(c, &values, &err);
    } else {
        c->unstarted_in_a_row = 0;
        c->refusal_pause = 0;
    }
}

static bool has_more(const controller *c) {
    return c->position < c->space.trials && c->unstarted_in_a_row < MOST_UNSTARTED_IN_A_ROW;
}

void trials_start_next(controller *c) {
    if (is_held(c) || !has_room(c))
        return;
    for (size_t i = 0; i < c->live_count; i++) {
        if (c->live[i].interrupted) {
            continue_trial(c, &c->live[i]);
            c->last_change = clock_steady();
            return;
        }
    }
    while (has_more(c)) {
        int64_t point = sweep_space_point(&c->space, c->position++);
        if (!has_point(c, point)) {
            start_trial(c, point);
            return;
        }
    }
}

bool trials_are_done(const controller *c) {
    return c->ending ? !count_active(c) : !c->live_count && !has_more(c);
}

static bool has_been_repeated(const controller *c, const sweep_trial *trial) {
    for (size_t i = 0; i < c->state.trial_count; i++)
        if (c->state.trials[i].again && c->state.trials[i].point == trial->point)
            return true;
    return false;
}

bool trials_repeat_lost_winner(controller *c) {
    const sweep_trial *winner = c->leader.id ? sweep_state_find(&c->state, c->leader.id) : NULL;
    if (is_held(c) || !winner || has_been_repeated(c, winner) ||
        !trials_has_lost_its_model(c, winner->id))
        return false;
    AUTO_FREE char *text = str_format(
        "another run has saved over the model of %s, the best, so it is trained again", winner->id);
    controller_record(c, events_note(NOTE_WARNING, text), false);
    start_trial(c, winner->point);
    return c->live_count > 0;
}

void trials_let_go(controller *c) {
    for (size_t i = 0; i < c->live_count; i++)
        close_trial(&c->live[i]);
    mem_release(&c->live);
    c->live_count = 0;
    json_decref(TAKE(c->points));
    json_decref(TAKE(c->savers));
}
