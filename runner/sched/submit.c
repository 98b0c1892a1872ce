#include "sched/parse.h"

#include "base/str.h"
#include "os/file.h"

#include <string.h>
#include <unistd.h>

enum { SCRIPT_LIMIT = 16 << 20 };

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

bool sched_blames_job_count(const char *words) {
    static const char *const SIGNS[] = {"MaxSubmit", "Maximum number of jobs",
                                        "per-user limit of jobs"};
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        if (strcasestr(words, SIGNS[i]))
            return true;
    return false;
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

/* sbatch lets these variables win over the script, where they should only be defaults. */
static void drop_overrides(const char *script, strvec *env) {
    static const char *const OVERRIDES[][2] = {
        {"--partition=", "SBATCH_PARTITION"}, {"--account=", "SBATCH_ACCOUNT"},
        {"--time=", "SBATCH_TIMELIMIT"},      {"--gres=", "SBATCH_GRES"},
        {"--mem=", "SBATCH_MEM_PER_NODE"},    {"--job-name=", "SBATCH_JOB_NAME"},
        {"--output=", "SBATCH_OUTPUT"},       {"--output=", "SBATCH_ERROR"},
    };
    /* No script can take these back, and with them sbatch does not make one ordinary job. */
    strvec_split(env, "SBATCH_ARRAY_INX SBATCH_WAIT", " ");
    AUTO_BUFFER text = {0};
    file_read(script, SCRIPT_LIMIT, &text, NULL);
    for (size_t i = 0; i < COUNT_OF(OVERRIDES); i++)
        if (strstr(buffer_text(&text), OVERRIDES[i][0]))
            strvec_add(env, OVERRIDES[i][1]);
}

/* A job inherits the submitter's environment, which may be another job's. */
static void drop_job_variables(strvec *env) {
    for (char **variable = environ; *variable; variable++)
        if (sched_is_job_variable(*variable))
            strvec_adopt(env, str_ndup(*variable, strcspn(*variable, "=")));
}

/* A request that was sent but not answered may still have been carried out. */
static bool may_have_arrived(const spawn_result *answer) {
    static const char *const SIGNS[] = {"timed out",     "Zero Bytes",     "End of File",
                                        "reset by peer", "Protocol error", "receive failure"};
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        if (strcasestr(buffer_text(&answer->errors), SIGNS[i]))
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
    if (sched_blames_job_count(words)) {
        error_hint(err, "Wait until some of your jobs have ended.");
    } else if (keys) {
        error_hint(err, "Change %s.", keys);
        error_as_usage(err);
    }
    return SCHED_REJECTED;
}

sched_outcome sched_submit(const sched_ops *ops, const char *script, const char *dir,
                           const char *after, sched_ref *ref, errinfo *err) {
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};
    AUTO_SPAWN_RESULT answer = {0};
    errinfo trouble = {0};
    strvec_add(&argv, ops->submit_command);
    if (ops->submit_flag)
        strvec_add(&argv, ops->submit_flag);
    if (after) {
        strvec_add(&argv, ops->after_flag);
        strvec_addf(&argv, "%s%s", ops->after_prefix, after);
    }
    strvec_add(&argv, script);
    drop_job_variables(&env);
    drop_overrides(script, &env);
    spawn_options options = {.argv = &argv, .env = &env, .dir = dir};
    if (!spawn_capture(&options, NULL, SCHED_SUBMIT_TIMEOUT, &answer, &trouble)) {
        error_fail(err, "%s", trouble.text);
        return trouble.system == ETIMEDOUT || trouble.system == EFBIG ? SCHED_UNCERTAIN
                                                                      : SCHED_REJECTED;
    }
    if (answer.status == 0 && sched_parse_submitted(buffer_text(&answer.output), ref))
        return SCHED_ACCEPTED;
    return judge(ops, &answer, err);
}
