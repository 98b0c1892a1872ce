/* What the end of a job means for its run. */
#include "cluster/jobs.h"

#include "base/str.h"
#include "os/file.h"
#include "run/policy.h"

enum { OUTPUT_TAIL = 64 << 10 };

static job_verdict verdict(run_status status, const run_job *about, const char *format, ...)
    PRINTF_LIKE(3, 4);

static job_verdict verdict(run_status status, const run_job *about, const char *format, ...) {
    job_verdict result = {.status = status};
    AUTO_BUFFER text = {0};
    va_list args;
    va_start(args, format);
    buffer_addf(&text, "job %s ", *about->ref.id ? about->ref.id : about->ref.tag);
    buffer_vaddf(&text, format, args);
    va_end(args);
    STR_COPY(result.text, text.data);
    return result;
}

static job_verdict judge_unstarted(const run_job *ended, sched_cause cause, const char *output) {
    AUTO_STRVEC lines = {0};
    strvec_split(&lines, ended->owner ? "" : output, "\n");
    if (!*ended->ref.id)
        return verdict(RUN_LOST, ended, "never reached the queue; `runner resume` submits anew");
    if (cause == SCHED_CANCELLED)
        return verdict(RUN_STOPPED, ended, "%s", sched_cause_text(cause));
    if (lines.count > 0)
        return verdict(RUN_FAILED, ended, "could not start the run: %s",
                       lines.items[lines.count - 1]);
    if (cause == SCHED_CAUSE_UNKNOWN || cause == SCHED_REQUEUED)
        return verdict(RUN_STOPPED, ended, "was taken from the queue before it started");
    return verdict(RUN_FAILED, ended,
                   "%s before the run started; compute nodes must see runner and RUNNER_HOME",
                   sched_cause_text(cause));
}

static job_verdict judge_interrupted(const job_history *jobs, const run_job *ended,
                                     sched_cause cause, const settings *s) {
    const char *what = sched_cause_text(cause);
    if (!settings_can_resume(s))
        return verdict(RUN_FAILED, ended, "%s, and the config does not say how to resume", what);
    if (cause == SCHED_TIMED_OUT && !ended->advanced)
        return verdict(RUN_FAILED, ended,
                       "%s without a newer good checkpoint; raise cluster.walltime or save sooner",
                       what);
    if (jobs->fruitless > policy_rules_of(s, s).max_restarts)
        return verdict(RUN_FAILED, ended,
                       "%s without a newer good checkpoint, and restart.max is used up", what);
    return verdict(RUN_QUEUED, ended, "%s", what);
}

/* The scheduler knows best, but it may have forgotten, or know only that the script exited. It
 * calls a job cancelled that it has killed for its memory. */
static sched_cause best_known_cause(const run_job *ended, sched_cause reported,
                                    const char *output) {
    sched_cause written = sched_cause_in_output(output);
    sched_cause cause = written != SCHED_CAUSE_UNKNOWN ? written : reported;
    if (reported != SCHED_CAUSE_UNKNOWN && reported != SCHED_EXITED)
        cause = reported;
    else if (ended->cause != SCHED_CAUSE_UNKNOWN)
        cause = ended->cause;
    bool over_memory = written == SCHED_OUT_OF_MEMORY || ended->cause == SCHED_OUT_OF_MEMORY;
    return cause == SCHED_CANCELLED && over_memory ? SCHED_OUT_OF_MEMORY : cause;
}

job_verdict jobs_judge(const char *run_dir, const job_history *jobs, const run_job *ended,
                       sched_cause reported, const settings *s) {
    AUTO_FREE char *path = jobs_path(run_dir, ended->ref.tag, "out");
    AUTO_BUFFER tail = {0};
    int64_t size = file_size(path);
    file_read_range(path, size > OUTPUT_TAIL ? size - OUTPUT_TAIL : 0, OUTPUT_TAIL, &tail, NULL);
    const char *output = buffer_text(&tail);
    sched_cause cause = best_known_cause(ended, reported, output);
    /* An outage can swallow a submission, and nobody is there to make the next one by hand. */
    if (!*ended->ref.id && jobs_last_started(jobs))
        return verdict(RUN_QUEUED, ended, "never reached the queue");
    if (ended->owner == 0 || (cause == SCHED_REQUEUED && reported != SCHED_REQUEUED))
        return judge_unstarted(ended, cause, output);
    job_verdict result = verdict(RUN_FAILED, ended, "%s", sched_cause_text(cause));
    switch (cause) {
    case SCHED_CANCELLED:
        result.status = RUN_STOPPED;
        return result;
    case SCHED_OUT_OF_MEMORY:
        result.failure = "host_oom";
        return result;
    case SCHED_ABORTED:
        return result;
    case SCHED_CAUSE_UNKNOWN:
    case SCHED_EXITED:
        return verdict(RUN_LOST, ended, "%s without recording how the run ended",
                       sched_cause_text(cause));
    default:
        result = judge_interrupted(jobs, ended, cause, s);
        result.failure = cause == SCHED_TIMED_OUT ? "time_limit" : NULL;
        return result;
    }
}
