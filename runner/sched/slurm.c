#include "sched/parse.h"

#include "base/str.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

/* In a file name, % starts a pattern, and nothing can stand for a backslash or a line break. */
static void write_output(const char *path, sched_header *header) {
    AUTO_BUFFER name = {0};
    bool expressible = true;
    for (const char *c = path; *c; c++) {
        expressible = expressible && *c != '\\' && (unsigned char)*c >= ' ';
        buffer_add_text(&name, *c == '%' ? "%" : "");
        buffer_add_char(&name, *c);
    }
    sched_header_add(header, "RUNNER_HOME", "--output=", "%s",
                     expressible ? buffer_text(&name) : "/dev/null");
    sched_header_add(header, "", "--open-mode=", "append");
}

static void write_resources(const sched_request *request, sched_header *header) {
    long long tasks = request->tasks > 0 ? request->tasks : 1;
    sched_header_add(header, "cluster.nodes", "--nodes=", "%lld", (long long)request->nodes);
    sched_header_add(header, "trainer.ranks", "--ntasks-per-node=", "%lld", tasks);
    if (request->cpus.known)
        sched_header_add(header, "cluster.cpus", "--cpus-per-task=", "%lld",
                         (request->cpus.value + tasks - 1) / tasks);
    if (request->memory_bytes.known)
        sched_header_add(header, "cluster.memory", "--mem=", "%.0fM",
                         ceil((double)request->memory_bytes.value / (1 << 20)));
    AUTO_FREE char *own = sched_own_gpu_request(request);
    const char *type = request->gpu_type;
    if (sched_asks_for_gpus(request))
        sched_header_add(header, "cluster.gpuType", "--gres=", "gpu:%s%s%lld", type ? type : "",
                         type ? ":" : "", (long long)request->gpus);
    else if (own && *own != '-')
        sched_header_add(header, "cluster.gpuRequest", "--gres=", "%s", own);
}

static void write_header(const sched_request *request, sched_header *header) {
    sched_header_add(header, "run.name", "--job-name=", "%s", request->tag);
    if (request->queue)
        sched_header_add(header, "cluster.queue", "--partition=", "%s", request->queue);
    if (request->account)
        sched_header_add(header, "cluster.account", "--account=", "%s", request->account);
    if (request->host)
        sched_header_add(header, "cluster.host", "--nodelist=", "%s", request->host);
    write_resources(request, header);
    if (request->walltime.known) {
        long long minutes = llround(ceil(request->walltime.value / 60));
        sched_header_add(header, "cluster.walltime", "--time=", "%02lld:%02lld:00", minutes / 60,
                         minutes % 60);
    }
    sched_header_add(header, "", "--", "%s", request->rerunnable ? "requeue" : "no-requeue");
    sched_header_add(header, "", "--export=", "ALL");
    write_output(request->output, header);
}

/* A site's SBATCH_ variables outrank the script, but not the command line. An option there beats
 * only its own variable, so those go that would add to the request: an array, a wait, a second
 * output file, or GPUs in other words. */
static void prepare_submission(const strvec *directives, strvec *argv, strvec *env) {
    strvec_extend(argv, directives);
    strvec_split(env, "SBATCH_ARRAY_INX SBATCH_WAIT SBATCH_ERROR", " ");
    for (size_t i = 0; i < directives->count; i++) {
        const char *word = directives->items[i];
        if (str_starts_with(word, "--gres=gpu") || str_starts_with(word, "--gpus"))
            strvec_split(env,
                         "SBATCH_GPUS SBATCH_GPUS_PER_NODE SBATCH_GPUS_PER_TASK "
                         "SBATCH_GPUS_PER_SOCKET",
                         " ");
    }
}

static void start_command(strvec *argv, const char *words, const sched_roster *roster) {
    strvec_split(argv, words, " ");
    if (*roster->jobs[0].ref.cluster)
        strvec_addf(argv, "--clusters=%s", roster->jobs[0].ref.cluster);
}

/* squeue exits with 0 after some failures, but it also calls a setting that it ignores an error. */
static bool missed_a_controller(const spawn_result *answer) {
    static const char *const SIGNS[] = {"slurm_load_",    "contact",       "connect",
                                        "timed out",      "Zero Bytes",    "be reached",
                                        "talking to",     "invalid entry", "Invalid user",
                                        "authentication", "standby",       NULL};
    return answer->status != 0 || sched_mentions(buffer_text(&answer->errors), SIGNS);
}

/* Asks for all of the user's jobs: naming one that Slurm has forgotten would fail the call. */
static bool query_queue(sched_roster *roster, bool whole_federation) {
    AUTO_STRVEC argv = {0};
    AUTO_SPAWN_RESULT answer = {0};
    errinfo err = {0};
    start_command(&argv, "squeue --noheader --all --states=all", roster);
    if (whole_federation)
        strvec_add(&argv, "--federation");
    strvec_addf(&argv, "--user=%lu", (unsigned long)getuid());
    strvec_add(&argv, "--format=" SLURM_QUEUE_FORMAT);
    if (!sched_run(&argv, &answer, &err)) {
        sched_roster_explain(roster, err.text);
        return false;
    }
    if (missed_a_controller(&answer)) {
        AUTO_FREE char *complaint = sched_complaint(&argv, &answer);
        sched_roster_explain(roster, complaint);
        return false;
    }
    if (slurm_parse_queue(buffer_text(&answer.output), roster))
        return true;
    sched_roster_explain(roster, "squeue's answer is not the list of jobs that was asked for");
    return false;
}

static bool any_is_on_a_sibling(const sched_roster *roster) {
    for (size_t i = 0; i < roster->count; i++)
        if (str_equal(roster->jobs[i].reason, SLURM_ON_SIBLING))
            return true;
    return false;
}

static void query(sched_roster *roster) {
    if (!query_queue(roster, false) || (any_is_on_a_sibling(roster) && !query_queue(roster, true)))
        return;
    AUTO_STRVEC forgotten = {0};
    for (size_t i = 0; i < roster->count; i++) {
        sched_job *entry = &roster->jobs[i];
        if (entry->phase != SCHED_UNANSWERED || *entry->reason)
            continue;
        entry->phase = SCHED_ENDED;
        if (*entry->ref.id)
            strvec_add(&forgotten, entry->ref.id);
    }
    if (forgotten.count == 0)
        return;
    AUTO_STRVEC argv = {0};
    AUTO_SPAWN_RESULT answer = {0};
    AUTO_FREE char *ids = strvec_join(&forgotten, ",");
    start_command(&argv, "sacct --noheader --parsable2 --allocations", roster);
    strvec_add(&argv, "--format=" SLURM_ACCOUNT_FIELDS);
    strvec_addf(&argv, "--jobs=%s", ids);
    /* Many sites keep no accounts; the jobs have ended all the same. */
    if (sched_run(&argv, &answer, NULL) && answer.status == 0)
        slurm_parse_account(buffer_text(&answer.output), roster);
}

static opt_int number_in_environment(const char *name) {
    const char *text = getenv(name);
    int64_t value = 0;
    return text && number_parse_int(text, &value) ? known_int(value) : (opt_int){0};
}

static bool read_allocation(sched_allocation *allocation, errinfo *err) {
    opt_int end = number_in_environment("SLURM_JOB_END_TIME");
    if (end.known && end.value > 0)
        allocation->deadline = known_real((double)end.value);
    const char *list = getenv("SLURM_JOB_NODELIST");
    return !list || slurm_parse_hosts(list, &allocation->hosts, err);
}

static spawn_result show_job(const sched_ref *ref) {
    AUTO_STRVEC argv = {0};
    spawn_result answer = {0};
    strvec_split(&argv, "scontrol show job", " ");
    strvec_add(&argv, ref->id);
    sched_run(&argv, &answer, NULL);
    return answer;
}

static sched_cause why_ending(const sched_ref *ref) {
    AUTO_SPAWN_RESULT answer = show_job(ref);
    return slurm_parse_ending(buffer_text(&answer.output),
                              number_in_environment("SLURM_RESTART_COUNT").value);
}

static sched_preemption ask_preemption(const sched_ref *ref) {
    AUTO_SPAWN_RESULT answer = show_job(ref);
    return slurm_parse_preemption(buffer_text(&answer.output));
}

/* srun would apply what the job asked for in all, or for each task, to a step of one task that
 * stands for a whole node. Trainers size their loaders by SLURM_CPUS_PER_TASK, so they keep it. */
static void ask_for_whole_node(size_t gpus, strvec *argv, strvec *env) {
    static const char *const SHARES[] = {"SLURM_GPUS", "SLURM_GPUS_PER_TASK",
                                         "SLURM_GPUS_PER_SOCKET", "SLURM_NTASKS_PER_GPU",
                                         "SLURM_TRES_PER_TASK"};
    bool shares_gpus = false;
    for (size_t i = 0; i < COUNT_OF(SHARES); i++) {
        const char *value = getenv(SHARES[i]);
        shares_gpus |= value && (!strstr(SHARES[i], "TRES") || strstr(value, "gpu"));
        strvec_add(env, SHARES[i]);
    }
    if (shares_gpus && gpus > 0)
        strvec_addf(argv, "--gres=gpu:%zu", gpus);
    else if (shares_gpus)
        strvec_add(argv, "--gres=none");
    strvec_split(env,
                 "SLURM_CPUS_PER_TASK SRUN_CPUS_PER_TASK SLURM_CPUS_PER_GPU SLURM_GPU_BIND "
                 "SLURM_TRES_BIND",
                 " ");
    opt_int cpus = number_in_environment("SLURM_CPUS_PER_TASK");
    if (cpus.known)
        strvec_addf(argv, "--export=ALL,SLURM_CPUS_PER_TASK=%lld", (long long)cpus.value);
    else
        strvec_add(argv, "--export=ALL");
}

static void remote_command(const char *host, size_t gpus, strvec *argv, strvec *env) {
    strvec_split(argv,
                 "srun --nodes=1 --ntasks=1 --ntasks-per-node=1 --mpi=none --cpu-bind=none "
                 "--input=none --quiet",
                 " ");
    ask_for_whole_node(gpus, argv, env);
    strvec_addf(argv, "--nodelist=%s", host);
    /* As a variable, because releases that never needed --overlap refuse the option. */
    strvec_add(env, "SLURM_OVERLAP=1");
}

static opt_real energy(const strvec *job_ids) {
    AUTO_STRVEC argv = {0};
    AUTO_SPAWN_RESULT answer = {0};
    AUTO_FREE char *ids = strvec_join(job_ids, ",");
    strvec_split(&argv,
                 "sacct --parsable2 --allocations --duplicates --format=JobID,ConsumedEnergyRaw",
                 " ");
    strvec_addf(&argv, "--jobs=%s", ids);
    if (!sched_run(&argv, &answer, NULL) || answer.status != 0)
        return (opt_real){0};
    return slurm_parse_energy(buffer_text(&answer.output), job_ids);
}

const sched_ops sched_slurm = {
    .name = "slurm",
    .directive = "#SBATCH",
    .submit_command = "sbatch",
    .submit_flag = "--parsable",
    .trial_flag = "--test-only",
    .after_flag = "--dependency",
    .after_prefix = "afterany:",
    .avoid_flag = "--exclude",
    .avoid_letter = "-x",
    .cancel_command = "scancel",
    .unfit_options = (const char *const[]){"--array", "-a", "--wait", "-W", "--test-only", "--wrap",
                                           "--help", "-h", "--usage", "--version", "-V", NULL},
    .prepare_submission = prepare_submission,
    .remote_inherits = true,
    .write_header = write_header,
    .query = query,
    .read_allocation = read_allocation,
    .why_ending = why_ending,
    .ask_preemption = ask_preemption,
    .remote_command = remote_command,
    .energy = energy,
};
