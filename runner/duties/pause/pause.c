/* The duty behind `pause`, `resume` of a paused run, and gpu.yield. A successor that finds a pause
 * only begun undoes it. */
#include "base/str.h"
#include "duties/pause/trainer.h"
#include "duties/pause/yield.h"
#include "os/clock.h"
#include "run/containers.h"
#include "supervisor/duty.h"

enum { MOVE_TIMEOUT = 900, RETRY_YIELD_AFTER = 60, RESTORE_TRIES = 3 };

typedef enum { AT_WORK, MOVING_OUT, FROZEN, AWAITING_GPUS, MOVING_BACK } pause_stage;

typedef struct {
    pause_stage stage;
    worker worker;
    double worker_deadline; /* clock_steady */
    strvec askers;          /* requests that await their reply */
    pid_t suspended;        /* whose GPU memory is out; 0 for none */
    char *yielding_to;      /* NULL unless the pause is gpu.yield's doing */
    char *reason;           /* that the request gave, or NULL */
    bool pause_wanted;      /* asked for before the trainer had started */
    bool asked_to_stop;     /* it has asked for its GPUs in order to stop */
    bool marked_yielded;    /* its ticket says that it waits because it stopped to yield */
    int failed_restores;
    yield_watch watch;
} pause_duty;

static void reply_to_all(pause_duty *p, supervisor *sup, bool ok, const char *text) {
    for (size_t i = 0; i < p->askers.count; i++)
        supervisor_reply(sup, p->askers.items[i], ok, "%s", text);
    strvec_free(&p->askers);
}

static bool is_stopping(const supervisor *sup) {
    return run_state_last_attempt(supervisor_state(sup))->motive != STOP_NONE;
}

static bool uses_gpus(const supervisor *sup) {
    const placement_node *node = &supervisor_state(sup)->where.nodes[0];
    return node->gpu_count || !node->mask;
}

static bool has_ticket(const supervisor *sup) {
    return supervisor_reservation(sup) && reserve_own_ticket(supervisor_reservation(sup));
}

static void start_worker(pause_duty *p, supervisor *sup, pause_stage stage) {
    trainer_move move = {sup, p->suspended};
    p->stage = stage;
    p->worker_deadline = clock_steady() + MOVE_TIMEOUT;
    worker_start(&p->worker, stage == MOVING_OUT ? trainer_move_out : trainer_move_back, &move,
                 NULL);
}

/* True once it is over. *result is NULL if it never started, died or ran out of time. */
static bool collect_worker(pause_duty *p, json_t **result) {
    if (clock_steady() > p->worker_deadline)
        worker_cancel(&p->worker);
    return !worker_is_busy(&p->worker) || worker_collect(&p->worker, result);
}

static void back_to_work(pause_duty *p, supervisor *sup) {
    supervisor_record(sup, events_unpaused(), true);
    p->stage = AT_WORK;
    p->suspended = 0;
    p->failed_restores = 0;
    p->asked_to_stop = false;
    str_replace(&p->yielding_to, NULL);
}

/* Records the pause before the GPUs go: a crash in between then costs only the pause. */
static void rest(pause_duty *p, supervisor *sup, const char *text) {
    errinfo err;
    trainer_freeze(sup);
    supervisor_record(sup, events_paused(text, p->suspended, p->yielding_to), true);
    p->stage = FROZEN;
    if (has_ticket(sup) && !reserve_step_aside(supervisor_reservation(sup), &err))
        supervisor_note(sup, NOTE_WARNING, "its GPUs stay reserved: %s", err.text);
}

static void announce_pause(pause_duty *p, supervisor *sup, int64_t bytes) {
    AUTO_BUFFER text = {0};
    if (p->yielding_to)
        buffer_addf(&text, "paused to make way for %s", p->yielding_to);
    else
        buffer_add_text(&text, p->reason ? p->reason : "paused on request");
    if (bytes)
        buffer_addf(&text, "; %s of GPU memory is in host memory", units_bytes(bytes).text);
    if (supervisor_job_tag(sup) && !p->yielding_to)
        buffer_add_text(&text, "; its job keeps its allocation, and the walltime runs on");
    rest(p, sup, text.data);
    if (p->yielding_to)
        supervisor_note(sup, NOTE_INFO, "%s", text.data);
    else if (p->reason)
        supervisor_note(sup, NOTE_ATTENTION, "%s", text.data);
    reply_to_all(p, sup, true, text.data);
}

/* Of ranks that are out of sight, the setting is believed. */
static bool saves_on_request(const supervisor *sup) {
    return settings_saves_on_request(supervisor_resolved(sup)) &&
           (settings_saves_process(supervisor_resolved(sup)) ||
            supervisor_report(sup)->node_count > 1 ||
            settings_is(supervisor_resolved(sup), "trainer.launcher", "mpi") ||
            trainer_hears_save(sup));
}

/* Whether stopping would cost no more than the work since the last checkpoint. A trainer that can
 * resume and catches its stop signal is likely to save then; unasked, that is not relied on. */
static bool may_stop(const pause_duty *p, const supervisor *sup) {
    bool resumes = settings_can_resume(supervisor_settings(sup));
    bool keeps_work = saves_on_request(sup) || supervisor_state(sup)->checkpoint;
    if (p->yielding_to)
        return resumes && keeps_work;
    return keeps_work || (resumes && trainer_hears_stop(sup));
}

static void stop_instead(pause_duty *p, supervisor *sup, const char *why) {
    bool stops = may_stop(p, sup);
    bool saves = saves_on_request(sup);
    AUTO_BUFFER said = {0};
    buffer_addf(&said, "cannot pause%s%s in place, as %s; ", p->yielding_to ? " for " : "",
                p->yielding_to ? p->yielding_to : "", why);
    if (stops)
        buffer_addf(&said, "so it %s%s", saves ? "takes a checkpoint and stops" : "stops",
                    p->yielding_to ? ", and queues again"
                    : saves        ? ", for `runner resume` to continue"
                                   : ", for `runner resume` to continue from its last save");
    else
        buffer_add_text(&said, "it keeps running, since a stop would lose its work (set "
                               "trainer.resumeArgs and a checkpoint.signal that the trainer "
                               "catches, or use `runner stop`)");
    const char *text = said.data;
    bool yields = p->yielding_to != NULL;
    if (yields)
        supervisor_note(sup, NOTE_WARNING, "%s", text);
    back_to_work(p, sup);
    if (stops && yields)
        supervisor_stop_to_yield(sup, text);
    else if (stops)
        supervisor_stop(sup, STOP_ASKED, text);
    reply_to_all(p, sup, stops, text);
}

/* A frozen run would go on costing its job's allocation, and at the walltime it would be carried
 * into the next job and train again unasked. */
static bool should_leave_job(const pause_duty *p, const supervisor *sup) {
    return supervisor_job_tag(sup) && !p->yielding_to &&
           settings_can_resume(supervisor_settings(sup)) && may_stop(p, sup);
}

static void begin_pause(pause_duty *p, supervisor *sup) {
    p->pause_wanted = false;
    yield_watch_rest(&p->watch, RETRY_YIELD_AFTER);
    supervisor_record(sup, events_pausing(), true);
    AUTO_CONTAINERS containers = containers_of_attempt(supervisor_run(sup));
    if (supervisor_report(sup)->node_count > 1)
        stop_instead(p, sup, "it runs on several nodes");
    else if (settings_is(supervisor_resolved(sup), "trainer.launcher", "mpi"))
        stop_instead(p, sup, "MPI ranks can be out of runner's reach");
    else if (containers.count)
        stop_instead(p, sup, "its container belongs to the engine");
    else if (should_leave_job(p, sup))
        stop_instead(p, sup, "its job would keep its allocation");
    else if (uses_gpus(sup))
        start_worker(p, sup, MOVING_OUT);
    else
        announce_pause(p, sup, 0);
}

static void finish_moving_out(pause_duty *p, supervisor *sup) {
    AUTO_JSON *result = NULL;
    if (!collect_worker(p, &result))
        return;
    AUTO_FREE char *refusal = jsonx_dup_text(result, "refusal");
    p->suspended = (pid_t)jsonx_get_int(result, "pid").value;
    if (!result) {
        reply_to_all(p, sup, false,
                     "moving its GPU memory out did not finish, so that is being undone");
        start_worker(p, sup, MOVING_BACK);
    } else if (refusal && (may_stop(p, sup) || !jsonx_get_flag(result, "idle"))) {
        stop_instead(p, sup, refusal);
    } else {
        announce_pause(p, sup, jsonx_get_int(result, "bytes").value);
    }
}

static void fail_to_resume(pause_duty *p, supervisor *sup, const char *why) {
    AUTO_FREE char *text = str_format("still paused: %s; `runner resume` tries again, and after "
                                      "`runner stop` it starts from the last checkpoint",
                                      why);
    str_replace(&p->yielding_to, NULL);
    p->failed_restores = 0;
    supervisor_note(sup, NOTE_ATTENTION, "%s", text);
    rest(p, sup, text);
    reply_to_all(p, sup, false, text);
}

static void ask_for_gpus(pause_duty *p, supervisor *sup) {
    errinfo err;
    p->stage = AWAITING_GPUS;
    if (!supervisor_state(sup)->ticket)
        return;
    if (!supervisor_rejoin_queue(sup, &err))
        fail_to_resume(p, sup, err.text);
    else if (p->yielding_to)
        reserve_mark_yielded(supervisor_reservation(sup));
}

static void go_on(pause_duty *p, supervisor *sup) {
    back_to_work(p, sup);
    yield_watch_rest(&p->watch, 0);
    reply_to_all(p, sup, true, "continues where it was paused");
}

static void await_gpus(pause_duty *p, supervisor *sup) {
    AUTO(reserve_answer_free) reserve_answer answer = {.verdict = RESERVE_GRANTED};
    if (has_ticket(sup))
        answer = reserve_poll(supervisor_reservation(sup));
    if (answer.verdict == RESERVE_REFUSED) {
        fail_to_resume(p, sup, answer.why);
    } else if (answer.verdict == RESERVE_GRANTED) {
        trainer_thaw(sup);
        if (p->suspended)
            start_worker(p, sup, MOVING_BACK);
        else
            go_on(p, sup);
    } else if (answer.why[0]) {
        supervisor_wait_for(sup, answer.why);
        reply_to_all(p, sup, true, answer.why);
    }
}

static void finish_moving_back(pause_duty *p, supervisor *sup) {
    AUTO_JSON *result = NULL;
    if (!collect_worker(p, &result))
        return;
    AUTO_FREE char *refusal =
        result ? jsonx_dup_text(result, "refusal") : str_dup("the driver gave no answer");
    if (!refusal)
        go_on(p, sup);
    else if (++p->failed_restores < RESTORE_TRIES)
        start_worker(p, sup, MOVING_BACK);
    else
        fail_to_resume(p, sup, refusal);
}

static void watch_at_work(pause_duty *p, supervisor *sup) {
    if (!supervisor_report(sup)->node_count || !supervisor_report(sup)->nodes[0].rank_count ||
        is_stopping(sup) || supervisor_save_is_pending(sup))
        return;
    if (!p->pause_wanted)
        p->yielding_to = yield_watch_tick(&p->watch, sup);
    if (p->pause_wanted || p->yielding_to)
        begin_pause(p, sup);
}

/* To save and end, the trainer needs its GPUs. It stays frozen while they are another's, for as
 * long as the grace lasts; its signals keep. */
static void ask_for_gpus_to_stop(pause_duty *p, supervisor *sup) {
    if (p->asked_to_stop || !is_stopping(sup))
        return;
    p->asked_to_stop = true;
    if (p->stage == FROZEN)
        ask_for_gpus(p, sup);
}

static void tick(void *self, supervisor *sup) {
    pause_duty *p = self;
    bool waits_after_yield = supervisor_state(sup)->requeue &&
                             supervisor_phase_of(sup) == PHASE_PLACE && supervisor_reservation(sup);
    if (waits_after_yield && !p->marked_yielded)
        reserve_mark_yielded(supervisor_reservation(sup));
    p->marked_yielded = waits_after_yield;
    if (supervisor_phase_of(sup) != PHASE_RUN)
        return;
    if (p->stage == AT_WORK)
        watch_at_work(p, sup);
    if (p->stage == MOVING_OUT)
        finish_moving_out(p, sup);
    if (p->stage == FROZEN || p->stage == AWAITING_GPUS)
        ask_for_gpus_to_stop(p, sup);
    if (p->stage == FROZEN && p->yielding_to)
        ask_for_gpus(p, sup);
    if (p->stage == AWAITING_GPUS)
        await_gpus(p, sup);
    if (p->stage == MOVING_BACK)
        finish_moving_back(p, sup);
}

static void serve_pause(pause_duty *p, supervisor *sup, const request *asked) {
    const char *asker = asked->name;
    if (supervisor_phase_of(sup) != PHASE_RUN || is_stopping(sup) || p->stage == MOVING_BACK) {
        supervisor_reply(sup, asker, false, "%s is %s, so it cannot be paused now",
                         supervisor_run(sup)->id,
                         supervisor_phase_of(sup) == PHASE_PLACE     ? "queued"
                         : supervisor_phase_of(sup) == PHASE_PREPARE ? "starting"
                         : p->stage == MOVING_BACK                   ? "being resumed"
                                                                     : "ending");
        return;
    }
    strvec_add(&p->askers, asker);
    str_replace(&p->yielding_to, NULL);
    str_replace(&p->reason, asked->arguments.count ? asked->arguments.items[0] : NULL);
    p->pause_wanted = p->stage == AT_WORK;
    if (p->stage == FROZEN || p->stage == AWAITING_GPUS)
        announce_pause(p, sup, 0);
}

static void serve_resume(pause_duty *p, supervisor *sup, const request *asked) {
    if (asked->arguments.count || p->stage == MOVING_OUT) {
        supervisor_reply(sup, asked->name, false, "%s is %s", supervisor_run(sup)->id,
                         p->stage == MOVING_OUT
                             ? "still being paused; try again in a moment"
                             : "paused in place, so its settings cannot change; stop it first");
        return;
    }
    strvec_add(&p->askers, asked->name);
    if (p->stage == FROZEN)
        ask_for_gpus(p, sup);
}

static bool take_request(void *self, supervisor *sup, const request *asked) {
    pause_duty *p = self;
    if (str_equal(asked->verb, "pause"))
        serve_pause(p, sup, asked);
    else if (str_equal(asked->verb, "resume") && p->stage != AT_WORK && !is_stopping(sup))
        serve_resume(p, sup, asked);
    else
        return false;
    return true;
}

/* A trainer that ended while paused has no GPUs left for a restart to use. */
static bool settle(void *self, supervisor *sup) {
    pause_duty *p = self;
    worker_cancel(&p->worker);
    yield_watch_rest(&p->watch, 0);
    p->pause_wanted = false;
    reply_to_all(p, sup, false, "its trainer has ended");
    if (p->stage != AT_WORK) {
        back_to_work(p, sup);
        supervisor_unplace(sup);
    }
    return true;
}

static void *open_pause(supervisor *sup) {
    pause_duty *p = mem_alloc(1, sizeof *p);
    const pause_state *recorded = &supervisor_state(sup)->pause;
    p->stage = recorded->progress == PAUSE_DONE    ? FROZEN
               : recorded->progress == PAUSE_BEGUN ? MOVING_OUT
                                                   : AT_WORK;
    p->suspended = recorded->suspended;
    p->yielding_to = str_dup(recorded->yielded);
    if (supervisor_phase_of(sup) != PHASE_RUN)
        return p;
    const ticket *own = has_ticket(sup) ? reserve_own_ticket(supervisor_reservation(sup)) : NULL;
    if (p->stage == MOVING_OUT) {
        trainer_thaw(sup);
        start_worker(p, sup, MOVING_BACK);
    } else if (p->stage == FROZEN && own && own->choices) {
        p->stage = AWAITING_GPUS;
    }
    return p;
}

static void close_pause(void *self, supervisor *sup) {
    pause_duty *p = self;
    (void)sup;
    worker_cancel(&p->worker);
    yield_watch_rest(&p->watch, 0);
    strvec_free(&p->askers);
    free(p->yielding_to);
    free(p->reason);
    free(p);
}

const duty duty_pause = {.open = open_pause,
                         .tick = tick,
                         .request = take_request,
                         .settle = settle,
                         .close = close_pause};
