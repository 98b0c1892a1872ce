/* A supervisor inside a batch job: it takes the run over from the job before, places it on the
 * job's nodes, and hands it on when the job is about to end. In a job that runner did not submit,
 * it only places the run and has it saved in time. */
#include "cluster/allocation.h"
#include "cluster/batch.h"
#include "cluster/job_clock.h"
#include "duties/batch/actions.h"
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
} job_duty;

static void *open_duty(supervisor *sup) {
    job_duty *self = mem_alloc(1, sizeof *self);
    errinfo err = {0};
    if (!sup->job_tag && batch_is_wanted(sup->settings))
        return self;
    if (!sched_allocation_here(&self->here, &err))
        supervisor_note(sup, NOTE_WARNING, "%s", err.text);
    opt_real requested = settings_real(sup->settings, "cluster.walltime");
    self->timer = job_clock_start(&self->here, sup->job_tag ? requested : (opt_real){0});
    self->output_start = file_size(OWN_OUTPUT);
    return self;
}

/* False if what became of the earlier jobs, or of this one's last start, ends the run. */
static bool take_over(job_duty *self, supervisor *sup) {
    jobs_refresh(&self->jobs, sup->run.dir);
    const run_job *first = NULL;
    while ((first = jobs_current(&self->jobs)) && !str_equal(first->ref.tag, sup->job_tag)) {
        sched_job seen = jobs_inquire(sup->run.dir, first);
        if (!job_conclude(sup, &self->jobs, seen.ref.tag, seen.cause))
            return false;
        if (!job_record(sup, &self->jobs, events_job_closed(seen.ref.tag)))
            break;
    }
    const run_job *own = jobs_tagged(&self->jobs, sup->job_tag);
    if (own && own->owner > 0 && !job_conclude(sup, &self->jobs, sup->job_tag, SCHED_REQUEUED))
        return false;
    job_record(sup, &self->jobs, events_job_started(sup->job_tag, self->here.ref.id));
    self->started = true;
    return true;
}

static bool place(void *data, supervisor *sup) {
    job_duty *self = data;
    if (sup->job_tag && !self->started && !take_over(self, sup))
        return true;
    if (self->ending != SCHED_CAUSE_UNKNOWN)
        return true;
    if (!allocation_decides(&self->here, sup->settings, sup->job_tag != NULL))
        return false;
    AUTO(placement_free) placement where = {0};
    errinfo err = {0};
    if (allocation_place(&self->here, sup->settings, &where, &err))
        supervisor_place(sup, &where);
    else
        supervisor_end(sup, RUN_FAILED, NULL, err.text);
    return true;
}

static void begin_ending(job_duty *self, supervisor *sup, sched_cause cause) {
    self->ending = cause;
    job_record(sup, &self->jobs, events_job_ending(sup->job_tag, sched_cause_name(cause)));
}

static void stop_attempt(const job_duty *self, supervisor *sup) {
    AUTO_FREE char *text = str_format("job %s %s", self->here.ref.id,
                                      self->signalled ? sched_cause_text(self->ending)
                                                      : "is about to reach its walltime");
    supervisor_stop(sup, STOP_JOB_ENDING, text);
}

/* The kill may follow within two seconds, so the likeliest cause is recorded at once. */
static bool terminated(void *data, supervisor *sup) {
    job_duty *self = data;
    if (!sup->job_tag || self->signalled)
        return sup->job_tag != NULL;
    AUTO_BUFFER output = {0};
    if (file_size(OWN_OUTPUT) > self->output_start)
        file_read_range(OWN_OUTPUT, self->output_start, OUTPUT_LIMIT, &output, NULL);
    sched_cause cause = sched_cause_in_output(buffer_text(&output));
    self->signalled = true;
    self->guessed = cause == SCHED_CAUSE_UNKNOWN;
    if (self->guessed)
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
    confirm_cause(self, sup);
    if (self->ending != SCHED_REQUEUED) {
        if (!job_conclude(sup, &self->jobs, sup->job_tag, self->ending))
            return;
        job_record(sup, &self->jobs, events_job_closed(sup->job_tag));
        if (!jobs_current(&self->jobs) &&
            job_submit(sup, &self->jobs, self->here.ref.id) == SCHED_REJECTED)
            supervisor_note(sup, NOTE_WARNING, "the login node must submit the next job: %s",
                            self->jobs.refusal.text);
    }
    supervisor_wait_for(sup, "in the scheduler's queue");
    supervisor_leave(sup);
}

/* The first half of the margin is left to a run that is about to finish, and to one that cannot be
 * asked for the checkpoint which it still lacks. */
static bool is_worth_waiting(job_duty *self, const supervisor *sup, bool saves, double left) {
    double spare = left - batch_margin(sup->settings, self->timer.walltime) / 2;
    jobs_refresh(&self->jobs, sup->run.dir);
    const run_job *own = jobs_tagged(&self->jobs, sup->job_tag);
    bool nearly_done = sup->progress.eta.known && sup->progress.eta.value < spare;
    return spare > 0 && (nearly_done || (!saves && own && !own->advanced));
}

static void watch_clock(job_duty *self, supervisor *sup) {
    bool goes_on = sup->job_tag && settings_can_resume(sup->settings);
    bool saves = settings_integer(sup->resolved, "checkpoint.signal").known;
    if (self->margin_reached || !(goes_on || saves))
        return;
    opt_real left = job_clock_tick(&self->timer, &self->here, sup->settings);
    if (!left.known || sup->phase != PHASE_RUN ||
        (goes_on && is_worth_waiting(self, sup, saves, left.value)))
        return;
    self->margin_reached = true;
    if (goes_on) {
        begin_ending(self, sup, SCHED_TIMED_OUT);
        return;
    }
    supervisor_note(sup, NOTE_ATTENTION, "job %s is about to reach its walltime, so saving now",
                    self->here.ref.id);
    free(supervisor_order_save(sup));
}

static void tick(void *data, supervisor *sup) {
    job_duty *self = data;
    if (!self->here.ops || (sup->job_tag && !self->started))
        return;
    if (self->ending == SCHED_CAUSE_UNKNOWN)
        watch_clock(self, sup);
    if (self->ending == SCHED_CAUSE_UNKNOWN)
        return;
    if (sup->phase == PHASE_RUN)
        stop_attempt(self, sup);
    else if (sup->phase == PHASE_PLACE || sup->phase == PHASE_PREPARE)
        hand_over(self, sup);
}

/* Holds the decision back until it is clear whether the scheduler ended the attempt. */
static bool settle(void *data, supervisor *sup) {
    job_duty *self = data;
    const run_attempt *last = run_state_last_attempt(&sup->run.state);
    if (!self->started || self->signalled || last->motive == STOP_ASKED)
        return true;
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
    job_clock_stop(&self->timer);
    jobs_free(&self->jobs);
    sched_allocation_free(&self->here);
    free(self);
}

const duty duty_job = {.open = open_duty,
                       .tick = tick,
                       .terminated = terminated,
                       .place = place,
                       .settle = settle,
                       .close = close_duty};
