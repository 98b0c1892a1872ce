/* A supervisor inside a batch job: it takes the run over from the job before, places it on the
 * job's nodes, and hands it on when the job is about to end. In a job that runner did not submit,
 * it only places the run and has it saved in time. */
#include "cluster/allocation.h"
#include "cluster/batch.h"
#include "cluster/job_clock.h"
#include "duties/batch/actions.h"
#include "duties/batch/succession.h"
#include "reserve/faults.h"
#include "supervisor/duty.h"

#include "base/str.h"
#include "os/clock.h"
#include "os/file.h"

#include <signal.h>

/* Where the scheduler says why it ends a job; PBS moves that file to its place only afterwards. */
#define OWN_OUTPUT "/dev/stderr"
enum { OUTPUT_LIMIT = 1 << 20 };
/* Seconds. A scheduler signals a job's processes one by one, so the trainer can be first. */
static const double SIGNALS_SPREAD = 0.5;

typedef struct {
    sched_allocation here;
    job_history jobs;
    job_clock timer;
    int64_t output_start;
    bool started;
    bool margin_reached;
    sched_cause ending;
    bool signalled; /* by the scheduler, which is yet to be asked why */
    bool guessed;   /* nothing has said that `ending` is the cause */
    opt_real settling_until;
    bool concluded;  /* all that is left is to see to the next job */
    bool gpu_failed; /* in this job's last attempt */
    succession next;
    reservation *gpus; /* on this node, if the job names none; kept from attempt to attempt */
} job_duty;

static void *open_duty(supervisor *sup) {
    job_duty *self = mem_alloc(1, sizeof *self);
    errinfo err = {0};
    if (!supervisor_job_tag(sup) && batch_is_wanted(supervisor_settings(sup)))
        return self;
    if (!sched_allocation_here(&self->here, &err))
        supervisor_note(sup, NOTE_WARNING, "%s", err.text);
    opt_real requested = settings_real(supervisor_settings(sup), "cluster.walltime");
    self->timer = job_clock_start(&self->here, supervisor_job_tag(sup) ? requested : (opt_real){0});
    self->output_start = file_size(OWN_OUTPUT);
    return self;
}

/* False if what became of the earlier jobs, or of this one's last start, ends the run. */
static bool take_over(job_duty *self, supervisor *sup) {
    jobs_refresh(&self->jobs, supervisor_run(sup)->dir);
    const run_job *first = NULL;
    while ((first = jobs_current(&self->jobs)) &&
           !str_equal(first->ref.tag, supervisor_job_tag(sup))) {
        sched_job seen = jobs_inquire(supervisor_run(sup)->dir, first);
        if (!job_conclude(sup, &self->jobs, seen.ref.tag, seen.cause))
            return false;
        if (!job_record(sup, &self->jobs, events_job_closed(seen.ref.tag)))
            break;
    }
    const run_job *own = jobs_tagged(&self->jobs, supervisor_job_tag(sup));
    if (own && own->owner > 0 &&
        !job_conclude(sup, &self->jobs, supervisor_job_tag(sup), SCHED_REQUEUED))
        return false;
    job_record(sup, &self->jobs, events_job_started(supervisor_job_tag(sup), self->here.ref.id));
    self->started = true;
    return true;
}

/* True once `where` has this node with the GPUs that its own queue has granted. */
static bool queue_for_gpus(job_duty *self, supervisor *sup, placement *where) {
    const settings *s = supervisor_settings(sup);
    if (!self->gpus)
        self->gpus = reserve_join(s, supervisor_run(sup)->id, batch_gpu_count(s));
    AUTO(reserve_answer_free) reserve_answer answer = reserve_poll(self->gpus);
    if (answer.verdict == RESERVE_GRANTED)
        *where = placement_copy(&answer.where);
    else if (answer.verdict == RESERVE_REFUSED)
        supervisor_end(sup, RUN_FAILED, NULL, answer.why);
    else if (*answer.why)
        supervisor_wait_for(sup, answer.why);
    return answer.verdict == RESERVE_GRANTED;
}

static bool place(void *data, supervisor *sup) {
    job_duty *self = data;
    if (supervisor_job_tag(sup) && !self->started && !take_over(self, sup))
        return true;
    if (self->ending != SCHED_CAUSE_UNKNOWN)
        return true;
    if (!allocation_decides(&self->here, supervisor_settings(sup), supervisor_job_tag(sup) != NULL))
        return false;
    AUTO(placement_free) placement where = {0};
    errinfo err = {0};
    if (allocation_leaves_gpus_open(&self->here, supervisor_settings(sup)) &&
        !queue_for_gpus(self, sup, &where))
        return true;
    if (allocation_place(&self->here, supervisor_settings(sup), &where, &err))
        supervisor_place(sup, &where);
    else
        supervisor_end(sup, RUN_FAILED, NULL, err.text);
    return true;
}

/* No attempt starts while the job sees to its successor. */
static bool prepare(void *data, supervisor *sup) {
    (void)sup;
    return ((job_duty *)data)->ending == SCHED_CAUSE_UNKNOWN;
}

static void begin_ending(job_duty *self, supervisor *sup, sched_cause cause) {
    self->ending = cause;
    job_record(sup, &self->jobs,
               events_job_ending(supervisor_job_tag(sup), sched_cause_name(cause)));
}

static void stop_attempt(const job_duty *self, supervisor *sup) {
    AUTO_FREE char *text = str_format("job %s %s", self->here.ref.id,
                                      self->signalled || self->ending != SCHED_TIMED_OUT
                                          ? sched_cause_text(self->ending)
                                          : "is about to reach its walltime");
    supervisor_stop(sup, STOP_JOB_ENDING, text);
}

/* The kill may follow within two seconds, so the likeliest cause is recorded at once. */
static bool terminated(void *data, supervisor *sup) {
    job_duty *self = data;
    if (!supervisor_job_tag(sup) || self->signalled)
        return supervisor_job_tag(sup) != NULL;
    if (self->concluded) {
        self->signalled = true;
        return true;
    }
    AUTO_BUFFER output = {0};
    if (file_size(OWN_OUTPUT) > self->output_start)
        file_read_range(OWN_OUTPUT, self->output_start, OUTPUT_LIMIT, &output, NULL);
    sched_cause cause = sched_cause_in_output(buffer_text(&output));
    self->signalled = true;
    self->guessed = cause == SCHED_CAUSE_UNKNOWN;
    if (self->guessed && self->timer.preempted)
        cause = SCHED_PREEMPTED;
    else if (self->guessed)
        cause = job_clock_has_run_out(&self->timer) ? SCHED_TIMED_OUT : SCHED_CANCELLED;
    begin_ending(self, sup, cause);
    stop_attempt(self, sup);
    return true;
}

static void confirm_cause(job_duty *self, supervisor *sup) {
    sched_cause told = self->signalled ? sched_why_ending(&self->here) : SCHED_CAUSE_UNKNOWN;
    bool telling = told != SCHED_CAUSE_UNKNOWN && told != SCHED_EXITED && told != self->ending;
    if (telling && (self->guessed || told == SCHED_REQUEUED))
        begin_ending(self, sup, told);
}

static void hand_over(job_duty *self, supervisor *sup) {
    if (!self->concluded)
        confirm_cause(self, sup);
    if (!self->concluded && self->ending != SCHED_REQUEUED) {
        if (!job_conclude(sup, &self->jobs, supervisor_job_tag(sup), self->ending))
            return;
        job_record(sup, &self->jobs, events_job_closed(supervisor_job_tag(sup)));
        self->concluded = true;
    }
    supervisor_wait_for(sup, "in the scheduler's queue");
    succession_chances chances = {
        .job_id = self->here.ref.id,
        .reaches_scheduler = self->timer.answered,
        .is_hurried = self->signalled || job_clock_has_run_out(&self->timer),
    };
    if (!self->concluded || succession_tick(&self->next, sup, &self->jobs, &chances))
        supervisor_leave(sup);
}

/* The first half of the margin is left to a run that is about to finish, and to one that cannot be
 * asked for the checkpoint which it still lacks. */
static bool is_worth_waiting(job_duty *self, const supervisor *sup, bool saves, double left) {
    double spare = left - batch_margin(supervisor_settings(sup), self->timer.walltime) / 2;
    jobs_refresh(&self->jobs, supervisor_run(sup)->dir);
    const run_job *own = jobs_tagged(&self->jobs, supervisor_job_tag(sup));
    bool nearly_done =
        supervisor_progress(sup)->eta.known && supervisor_progress(sup)->eta.value < spare;
    return spare > 0 && (nearly_done || (!saves && own && !own->advanced));
}

static void watch_clock(job_duty *self, supervisor *sup) {
    bool goes_on = supervisor_job_tag(sup) && settings_can_resume(supervisor_settings(sup));
    bool saves = settings_saves_on_request(supervisor_resolved(sup));
    if (self->margin_reached || !(goes_on || saves))
        return;
    opt_real left = job_clock_tick(&self->timer, &self->here, supervisor_settings(sup));
    bool preempted = self->timer.preempted;
    bool is_time =
        preempted || (left.known && !(goes_on && is_worth_waiting(self, sup, saves, left.value)));
    if (!is_time || supervisor_phase_of(sup) != PHASE_RUN)
        return;
    self->margin_reached = true;
    if (goes_on) {
        begin_ending(self, sup, preempted ? SCHED_PREEMPTED : SCHED_TIMED_OUT);
        return;
    }
    supervisor_note(sup, NOTE_ATTENTION, "job %s is %s, so saving now", self->here.ref.id,
                    preempted ? "being preempted" : "about to reach its walltime");
    free(supervisor_order_save(sup));
}

/* The job's cards are all that a restart could take, so the run moves to another node if a new job
 * can be kept off this one. Successors that are queued already cannot. */
static bool should_leave_node(const job_duty *self, const supervisor *sup) {
    const settings *s = supervisor_settings(sup);
    supervisor_phase phase = supervisor_phase_of(sup);
    return self->gpu_failed && (phase == PHASE_PLACE || phase == PHASE_PREPARE) &&
           placement_gpu_total(&supervisor_state(sup)->where) &&
           sched_can_avoid_hosts(self->here.ops) && settings_can_resume(s) &&
           !settings_integer(s, "cluster.successors").value &&
           str_is_empty(settings_text(s, "cluster.host"));
}

static void tick(void *data, supervisor *sup) {
    job_duty *self = data;
    if (self->gpus)
        reserve_tend(self->gpus);
    if (!self->here.ops || (supervisor_job_tag(sup) && !self->started))
        return;
    if (self->ending == SCHED_CAUSE_UNKNOWN && should_leave_node(self, sup))
        begin_ending(self, sup, SCHED_NODE_FAILED);
    if (self->ending == SCHED_CAUSE_UNKNOWN)
        watch_clock(self, sup);
    if (self->ending == SCHED_CAUSE_UNKNOWN)
        return;
    if (supervisor_phase_of(sup) == PHASE_RUN)
        stop_attempt(self, sup);
    else if (supervisor_phase_of(sup) == PHASE_PLACE || supervisor_phase_of(sup) == PHASE_PREPARE)
        hand_over(self, sup);
}

/* Holds the decision back until it is clear whether the scheduler ended the attempt. */
static bool settle(void *data, supervisor *sup) {
    job_duty *self = data;
    const run_attempt *last = run_state_last_attempt(supervisor_state(sup));
    if (!self->started || self->signalled || last->motive == STOP_ASKED)
        return true;
    self->gpu_failed = faults_are_meant_by(last->cause);
    if (!self->settling_until.known)
        self->settling_until = known_real(clock_steady() + SIGNALS_SPREAD);
    if (clock_steady() < self->settling_until.value)
        return false;
    self->settling_until.known = false;
    /* With a grace time, Slurm signals the other nodes' processes long before this one. */
    if (last->exit_code.value == 128 + SIGTERM && last->motive != STOP_JOB_ENDING &&
        sched_why_ending(&self->here) == SCHED_PREEMPTED) {
        self->signalled = true;
        begin_ending(self, sup, SCHED_PREEMPTED);
        stop_attempt(self, sup);
    }
    return true;
}

static void close_duty(void *data, supervisor *sup) {
    job_duty *self = data;
    (void)sup;
    reserve_release(&self->gpus);
    job_clock_stop(&self->timer);
    jobs_free(&self->jobs);
    sched_allocation_free(&self->here);
    free(self);
}

const duty duty_job = {.open = open_duty,
                       .tick = tick,
                       .terminated = terminated,
                       .place = place,
                       .prepare = prepare,
                       .settle = settle,
                       .close = close_duty};
