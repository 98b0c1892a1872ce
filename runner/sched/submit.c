#include "sched/parse.h"

#include "base/str.h"

#include <string.h>
#include <unistd.h>

/* The first row whose words occur decides. Answers that quote the user come first, since a
 * partition may well be called "gpus" or "cpu". */
static const struct {
    const char *words, *keys;
} FAULTS[] = {
    {"invalid partition", "cluster.queue"},
    {"unrecognized option", "cluster.options or cluster.gpuRequest"},
    {"account", "cluster.account"},
    {"walltime", "cluster.walltime"},
    {"time limit", "cluster.walltime"},
    {"MaxWall", "cluster.walltime"},
    {"gres", "cluster.gpuRequest, cluster.gpuType or gpu.count"},
    {"gpus", "cluster.gpuRequest, cluster.gpuType or gpu.count"},
    {"gpu_model", "cluster.gpuRequest or cluster.gpuType"},
    {"memory", "cluster.memory"},
    {".mem", "cluster.memory"},
    {"cpu", "cluster.cpus"},
    {"processors", "cluster.cpus"},
    {"node count", "cluster.nodes"},
    {"node name", "cluster.host"},
    {"node configuration", "gpu.count, cluster.gpuType, .cpus, .memory, .nodes or .host"},
    {"node(s) specification", "cluster.scheduler (this server is not Torque)"},
    {"feasible nodes", "gpu.count, cluster.gpuType, .cpus, .nodes or .host"},
    {"resource limits", "cluster.walltime, .cpus, .memory, .nodes or gpu.count"},
    {"partition", "cluster.queue"},
    {"queue", "cluster.queue"},
    {"Unknown resource", "cluster.options or cluster.gpuRequest"},
    {"qos", "cluster.options"},
    {"option", "cluster.options"},
    {"directive", "cluster.options"},
};

sched_blame sched_blame_in(const char *words) {
    static const char *const TOO_MANY[] = {"MaxSubmit", "GrpSubmit", "Maximum number of jobs",
                                           "would exceed", NULL};
    static const char *const OUTAGE[] = {"Unable to contact",
                                         "cannot connect",
                                         "Connection refused",
                                         "Could not connect",
                                         "No route to host",
                                         "standby mode",
                                         "temporarily un",
                                         "submissions disabled",
                                         "inactive or drain",
                                         "is not enabled",
                                         "No free connections",
                                         "Server shut",
                                         "Munge encode",
                                         "authentication error",
                                         "connection failure",
                                         "send failure",
                                         "I/O error writing",
                                         "job record, try again",
                                         "failure in name resolution",
                                         NULL};
    if (sched_mentions(words, TOO_MANY))
        return SCHED_BLAMES_JOB_COUNT;
    return sched_mentions(words, OUTAGE) ? SCHED_BLAMES_OUTAGE : SCHED_BLAMES_JOB;
}

const char *sched_keys_at_fault(const char *words) {
    /* A usage text names every resource. */
    if (strcasestr(words, "usage:"))
        return "cluster.options";
    /* "Job violates accounting/QOS policy" is about limits, not about the account. */
    if (strstr(words, "accounting/QOS"))
        return "cluster.walltime, .cpus, .memory, .nodes or gpu.count, unless too many of your "
               "jobs are queued";
    for (size_t i = 0; i < COUNT_OF(FAULTS); i++)
        if (strcasestr(words, FAULTS[i].words))
            return FAULTS[i].keys;
    return NULL;
}

/* Sites' wrappers print banners around the id, and some drop --parsable. */
bool sched_parse_submitted(const char *text, sched_ref *ref) {
    AUTO_STRVEC lines = {0};
    strvec_split(&lines, text, "\n");
    for (size_t i = lines.count; i > 0; i--) {
        char *line = lines.items[i - 1];
        const char *spoken = str_after(line, "Submitted batch job ");
        char *cluster = strchr(line, ';');
        if (cluster)
            *cluster++ = '\0';
        const char *id = spoken ? spoken : line;
        if (sched_is_job_id(id)) {
            STR_COPY(ref->id, id);
            STR_COPY(ref->cluster, cluster);
            return true;
        }
    }
    return false;
}

/* A job inherits the submitter's environment, which may be another job's. */
static void drop_job_variables(strvec *env) {
    for (char **variable = environ; *variable; variable++)
        if (sched_is_job_variable(*variable))
            strvec_adopt(env, str_ndup(*variable, strcspn(*variable, "=")));
}

/* A request that was sent but not answered may still have been carried out. */
static bool may_have_arrived(const spawn_result *answer) {
    static const char *const SIGNS[] = {"timed out",          "Zero Bytes",       "End of File",
                                        "reset by peer",      "Protocol error",   "receive failure",
                                        "Unexpected message", "shutdown failure", NULL};
    if (sched_mentions(buffer_text(&answer->errors), SIGNS))
        return true;
    return answer->status == 0 || answer->status == 128 + 9 || answer->status == 128 + 15;
}

static sched_outcome judge(const sched_ops *ops, const spawn_result *answer, errinfo *err) {
    AUTO_FREE char *said =
        str_format("%s%s", buffer_text(&answer->errors), buffer_text(&answer->output));
    const char *words = *str_trim(said) ? str_trim(said) : "it printed nothing";
    if (may_have_arrived(answer)) {
        error_fail(err, "%s gave no job id: %.1000s", ops->submit_command, words);
        return SCHED_UNCERTAIN;
    }
    const char *keys = sched_keys_at_fault(words);
    error_fail(err, "the scheduler refused the job: %.1000s", words);
    if (sched_blame_in(words) == SCHED_BLAMES_JOB_COUNT) {
        error_hint(err, "Wait until some of your jobs have ended.");
    } else if (sched_blame_in(words) == SCHED_BLAMES_OUTAGE) {
        error_hint(err, "It takes none at the moment; `runner resume` tries again.");
    } else if (keys) {
        error_hint(err, "Change %s.", keys);
        error_as_usage(err);
    }
    return SCHED_REJECTED;
}

bool sched_can_avoid_hosts(const sched_ops *ops) {
    return ops->avoid_flag != NULL;
}

/* The last such option wins, so it repeats the hosts of the user's own. */
static void add_avoided_hosts(const sched_ops *ops, const sched_submission *job, strvec *argv) {
    AUTO_FREE char *assignment = str_format("%s=", ops->avoid_flag);
    const char *own = NULL;
    for (char **word = job->directives->items; word && *word; word++) {
        bool is_alone = str_equal(*word, ops->avoid_flag) || str_equal(*word, ops->avoid_letter);
        const char *attached = str_after(*word, assignment);
        attached = attached ? attached : str_after(*word, ops->avoid_letter);
        own = is_alone ? word[1] : attached ? attached : own;
    }
    AUTO_FREE char *hosts = strvec_join(job->avoided, ",");
    strvec_addf(argv, "%s%s%s%s", assignment, own ? own : "", own ? "," : "", hosts);
}

sched_outcome sched_submit(const sched_ops *ops, const sched_submission *job, sched_ref *ref,
                           errinfo *err) {
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};
    AUTO_SPAWN_RESULT answer = {0};
    errinfo trouble = {0};
    strvec_add(&argv, ops->submit_command);
    if (ops->submit_flag)
        strvec_add(&argv, ops->submit_flag);
    drop_job_variables(&env);
    ops->prepare_submission(job->directives, &argv, &env);
    if (job->avoided && job->avoided->count && ops->avoid_flag)
        add_avoided_hosts(ops, job, &argv);
    if (job->after) {
        strvec_add(&argv, ops->after_flag);
        strvec_addf(&argv, "%s%s", ops->after_prefix, job->after);
    }
    strvec_add(&argv, job->path);
    spawn_options options = {.argv = &argv, .env = &env, .dir = job->dir};
    if (!spawn_capture(&options, NULL, SCHED_SUBMIT_TIMEOUT, &answer, &trouble)) {
        error_fail(err, "%s", trouble.text);
        return trouble.system == ETIMEDOUT || trouble.system == EFBIG ? SCHED_UNCERTAIN
                                                                      : SCHED_REJECTED;
    }
    if (answer.status == 0 && sched_parse_submitted(buffer_text(&answer.output), ref))
        return SCHED_ACCEPTED;
    return judge(ops, &answer, err);
}

bool sched_foresee_start(const sched_ops *ops, const sched_script *script, opt_real *start,
                         errinfo *err) {
    static const char lead[] = " to start at ";
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};
    AUTO_SPAWN_RESULT answer = {0};
    *start = (opt_real){0};
    if (!ops->trial_flag)
        return true;
    strvec_add(&argv, ops->submit_command);
    strvec_add(&argv, ops->trial_flag);
    drop_job_variables(&env);
    ops->prepare_submission(&script->directives, &argv, &env);
    strvec_add(&env, "SLURM_TIME_FORMAT=%s");
    if (!spawn_capture(&(spawn_options){.argv = &argv, .env = &env}, buffer_text(&script->text),
                       SCHED_QUERY_TIMEOUT, &answer, err))
        return false;
    if (answer.status != 0) {
        judge(ops, &answer, err);
        return false;
    }
    const char *said = strstr(buffer_text(&answer.errors), lead);
    char *end = NULL;
    double when = said ? strtod(said + strlen(lead), &end) : 0;
    *start = (opt_real){said && *end == ' ' && when > 0, when};
    return true;
}
