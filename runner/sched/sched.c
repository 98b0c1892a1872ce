#include "sched/ops.h"

#include "base/str.h"

#include <string.h>

static const sched_ops *const SCHEDULERS[] = {&sched_slurm, &sched_openpbs, &sched_torque};

static const struct {
    const char *name, *text;
} CAUSES[] = {
    [SCHED_CAUSE_UNKNOWN] = {"unknown", "has left the queue"},
    [SCHED_EXITED] = {"exited", "has exited"},
    [SCHED_CANCELLED] = {"cancelled", "was cancelled"},
    [SCHED_TIMED_OUT] = {"walltime", "reached its walltime"},
    [SCHED_PREEMPTED] = {"preempted", "was preempted"},
    [SCHED_NODE_FAILED] = {"node_failed", "lost a node"},
    [SCHED_OUT_OF_MEMORY] = {"out_of_memory", "used more memory than cluster.memory"},
    [SCHED_REQUEUED] = {"requeued", "was put back in the queue"},
    [SCHED_ABORTED] = {"aborted", "was aborted by the scheduler"},
};

const sched_ops *sched_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(SCHEDULERS); i++)
        if (str_equal(name, SCHEDULERS[i]->name))
            return SCHEDULERS[i];
    return NULL;
}

const char *sched_name(const sched_ops *ops) {
    return ops->name;
}

bool sched_check_installed(const sched_ops *ops, errinfo *err) {
    if (sched_find_commands(ops))
        return true;
    error_fail(err, "%s is not on PATH, so no job can be submitted here", ops->submit_command);
    return error_hint(err, "Use the cluster's login node (--host ALIAS) and load its scheduler's "
                           "module, or set cluster.scheduler=none to train on this machine.");
}

static const sched_ops *detect_pbs(errinfo *err) {
    AUTO_STRVEC argv = {0};
    AUTO_SPAWN_RESULT answer = {0};
    sched_find_commands(&sched_openpbs);
    strvec_split(&argv, "qstat --version", " ");
    if (sched_run(&argv, &answer, err)) {
        AUTO_FREE char *said =
            str_format("%s\n%s", buffer_text(&answer.output), buffer_text(&answer.errors));
        if (strstr(said, "pbs_version"))
            return &sched_openpbs;
        if (strcasestr(said, "version:"))
            return &sched_torque;
        error_fail(err, "`qstat --version` answers like neither OpenPBS nor Torque");
    }
    error_wrap(err, "cannot tell which PBS this is");
    error_hint(err, "Use the cluster's login node, or set cluster.scheduler to openpbs or torque.");
    return NULL;
}

const sched_ops *sched_detect(const char *name, errinfo *err) {
    if (str_equal(name, "pbs"))
        return detect_pbs(err);
    const sched_ops *ops = sched_named(name);
    if (!ops)
        error_usage(err, "there is no scheduler called %s", name);
    return ops;
}

bool sched_cancel(const sched_ops *ops, const sched_ref *ref, errinfo *err) {
    static const char *const OVER[] = {"Unknown Job Id",  "has finished",          "Invalid job id",
                                       "already complet", "invalid state for job", NULL};
    AUTO_STRVEC argv = {0};
    AUTO_SPAWN_RESULT answer = {0};
    sched_find_commands(ops);
    strvec_add(&argv, ops->cancel_command);
    if (*ref->cluster)
        strvec_addf(&argv, "--clusters=%s", ref->cluster);
    strvec_add(&argv, ref->id);
    if (!sched_run(&argv, &answer, err))
        return error_wrap(err, "cannot cancel job %s", ref->id);
    if (sched_mentions(buffer_text(&answer.errors), OVER))
        return true;
    AUTO_FREE char *complaint = sched_complaint(&argv, &answer);
    return answer.status == 0 || error_fail(err, "cannot cancel job %s: %s", ref->id, complaint);
}

void sched_query(const sched_ops *ops, sched_job *jobs, size_t count) {
    for (size_t i = 0; i < count; i++)
        jobs[i] = (sched_job){.ref = jobs[i].ref};
    AUTO(sched_roster_free) sched_roster roster = sched_roster_of(jobs, count);
    if (count == 0)
        return;
    sched_find_commands(ops);
    ops->query(&roster);
}

static sched_cause cause_in_line(const char *line) {
    static const struct {
        const char *words;
        sched_cause cause;
    } SIGNS[] = {
        {"DUE TO TIME LIMIT", SCHED_TIMED_OUT},
        {"DUE TO PREEMPTION", SCHED_PREEMPTED},
        {"DUE TO NODE FAILURE", SCHED_NODE_FAILED},
        {"DUE TO JOB REQUEUE", SCHED_REQUEUED},
        {" CANCELLED AT ", SCHED_CANCELLED},
        {"job killed: walltime", SCHED_TIMED_OUT},
        {"job killed: node ", SCHED_NODE_FAILED},
        {"mem ", SCHED_OUT_OF_MEMORY},
        {"job killed", SCHED_ABORTED},
    };
    if (!strstr(line, "*** JOB ") && !strstr(line, "PBS: job killed"))
        return SCHED_CAUSE_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        if (strstr(line, SIGNS[i].words))
            return SIGNS[i].cause;
    return SCHED_CAUSE_UNKNOWN;
}

/* Slurm's OverMemoryKill says so, and then cancels the job as a user would. */
static bool exceeded_memory(const char *text) {
    return sched_mentions(text, (const char *const[]){"exceeded memory limit",
                                                      "exceeded virtual memory limit",
                                                      "exceeded job memory limit", NULL});
}

sched_cause sched_cause_in_output(const char *text) {
    AUTO_STRVEC lines = {0};
    strvec_split(&lines, text, "\n");
    sched_cause cause = SCHED_CAUSE_UNKNOWN;
    for (size_t i = lines.count; i > 0 && cause == SCHED_CAUSE_UNKNOWN; i--)
        cause = cause_in_line(lines.items[i - 1]);
    bool unexplained = cause == SCHED_CAUSE_UNKNOWN || cause == SCHED_CANCELLED;
    return unexplained && exceeded_memory(text) ? SCHED_OUT_OF_MEMORY : cause;
}

const char *sched_cause_text(sched_cause cause) {
    return CAUSES[cause].text;
}

const char *sched_cause_name(sched_cause cause) {
    return CAUSES[cause].name;
}

sched_cause sched_cause_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(CAUSES); i++)
        if (str_equal(name, CAUSES[i].name))
            return (sched_cause)i;
    return SCHED_CAUSE_UNKNOWN;
}

opt_real sched_energy(const sched_ops *ops, const strvec *job_ids) {
    if (!ops->energy || job_ids->count == 0)
        return (opt_real){0};
    sched_find_commands(ops);
    return ops->energy(job_ids);
}
