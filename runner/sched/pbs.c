/* OpenPBS (with PBS Pro) and Torque: one family of commands, two ways to ask for nodes. */
#include "sched/parse.h"

#include "base/str.h"
#include "os/file.h"

#include <math.h>
#include <string.h>

enum { NODE_FILE_LIMIT = 64 << 20 };

static void write_common(const sched_request *request, sched_header *header) {
    sched_header_add(header, "run.name", "-N ", "%s", request->tag);
    if (request->queue)
        sched_header_add(header, "cluster.queue", "-q ", "%s", request->queue);
    if (request->account)
        sched_header_add(header, "cluster.account", "-A ", "%s", request->account);
    if (request->walltime.known) {
        long long seconds = llround(ceil(request->walltime.value));
        sched_header_add(header, "cluster.walltime", "-l ", "walltime=%02lld:%02lld:%02lld",
                         seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    sched_header_add(header, "", "-r ", "%s", request->rerunnable ? "y" : "n");
    sched_header_add(header, "", "-S ", "/bin/sh");
    sched_header_add(header, "", "-", "V");
    sched_header_add(header, "", "-j ", "oe");
    /* A colon would end a host's name, and the server hands the path to a copying command. */
    bool expressible = !strpbrk(request->output, ":\\'\"$`;&|<>()*? \t\r\n");
    sched_header_add(header, "RUNNER_HOME", "-o ", "%s",
                     expressible ? request->output : "/dev/null");
}

static void add_own_gpu_request(const sched_request *request, buffer *chunk) {
    AUTO_FREE char *own = sched_own_gpu_request(request);
    if (own && *own != '-')
        buffer_addf(chunk, ":%s", own);
}

static long long cpus_per_node(const sched_request *request) {
    return request->cpus.value > request->tasks ? request->cpus.value : request->tasks;
}

static double megabytes(const sched_request *request) {
    return ceil((double)request->memory_bytes.value / (1 << 20));
}

#define CHUNK_KEYS "cluster.host, cluster.gpuType or cluster.gpuRequest"

static void write_openpbs_header(const sched_request *request, sched_header *header) {
    AUTO_BUFFER chunk = {0};
    if (cpus_per_node(request) > 0)
        buffer_addf(&chunk, ":ncpus=%lld", cpus_per_node(request));
    if (request->tasks > 0)
        buffer_addf(&chunk, ":mpiprocs=%lld", (long long)request->tasks);
    if (request->memory_bytes.known)
        buffer_addf(&chunk, ":mem=%.0fmb", megabytes(request));
    if (sched_asks_for_gpus(request))
        buffer_addf(&chunk, ":ngpus=%lld", (long long)request->gpus);
    if (sched_asks_for_gpus(request) && request->gpu_type)
        buffer_addf(&chunk, ":gpu_model=%s", request->gpu_type);
    add_own_gpu_request(request, &chunk);
    AUTO_BUFFER select = {0};
    long long unnamed = request->nodes - (request->host != NULL);
    if (request->host)
        buffer_addf(&select, "1%s:host=%s%s", buffer_text(&chunk), request->host,
                    unnamed > 0 ? "+" : "");
    if (unnamed > 0)
        buffer_addf(&select, "%lld%s", unnamed, chunk.length ? chunk.data : ":ncpus=1");
    write_common(request, header);
    sched_header_add(header, CHUNK_KEYS, "-l ", "select=%s", buffer_text(&select));
    if (request->nodes > 1)
        sched_header_add(header, "", "-l ", "place=scatter");
}

static void write_torque_header(const sched_request *request, sched_header *header) {
    AUTO_BUFFER chunk = {0};
    if (cpus_per_node(request) > 0)
        buffer_addf(&chunk, ":ppn=%lld", cpus_per_node(request));
    if (sched_asks_for_gpus(request))
        buffer_addf(&chunk, ":gpus=%lld", (long long)request->gpus);
    if (sched_asks_for_gpus(request) && request->gpu_type)
        buffer_addf(&chunk, ":%s", request->gpu_type);
    add_own_gpu_request(request, &chunk);
    AUTO_BUFFER nodes = {0};
    long long unnamed = request->nodes - (request->host != NULL);
    if (request->host)
        buffer_addf(&nodes, "%s%s%s", request->host, buffer_text(&chunk), unnamed > 0 ? "+" : "");
    if (unnamed > 0)
        buffer_addf(&nodes, "%lld%s", unnamed, buffer_text(&chunk));
    write_common(request, header);
    sched_header_add(header, CHUNK_KEYS, "-l ", "nodes=%s", buffer_text(&nodes));
    /* Torque counts memory over the whole job. */
    if (request->memory_bytes.known)
        sched_header_add(header, "cluster.memory", "-l ", "mem=%.0fmb",
                         megabytes(request) * (double)request->nodes);
}

static void prepare_torque_submission(const strvec *directives, strvec *argv, strvec *env) {
    (void)directives;
    (void)argv;
    sched_carry_environment(false, env);
}

/* The qsub of that release takes -V and passes nothing on. */
static bool drops_environment(void) {
    AUTO_STRVEC argv = {0};
    AUTO_SPAWN_RESULT answer = {0};
    strvec_split(&argv, "qstat --version", " ");
    return sched_run(&argv, &answer, NULL) && strstr(buffer_text(&answer.output), "= 23.06.06");
}

/* A list on the command line replaces the script's, so it takes in the user's own. */
static void prepare_openpbs_submission(const strvec *directives, strvec *argv, strvec *env) {
    bool by_name = drops_environment();
    size_t first = env->count;
    sched_carry_environment(by_name, env);
    if (!by_name)
        return;
    AUTO_STRVEC names = {0};
    for (size_t i = first; i < env->count; i++)
        strvec_adopt(&names, str_ndup(env->items[i], strcspn(env->items[i], "=")));
    /* The loader reads this before runner could restore it, and finds the GPU's library by it. */
    const char *libraries = getenv("LD_LIBRARY_PATH");
    if (libraries && *libraries && !strpbrk(libraries, ",'\"\\\n"))
        strvec_add(&names, "LD_LIBRARY_PATH");
    for (size_t i = 0; i < directives->count; i++) {
        const char *own = str_after(directives->items[i], "-v");
        own = own && !*own ? directives->items[i + 1] : own;
        if (own)
            strvec_add(&names, own);
    }
    strvec_add(argv, "-v");
    strvec_adopt(argv, strvec_join(&names, ","));
}

/* Only a list of all jobs shows one whose id is not known. Such a list names every job that has
 * not ended, if it is complete. */
static void query_current(sched_roster *roster, strvec *in_history) {
    AUTO_STRVEC argv = {0};
    AUTO_SPAWN_RESULT answer = {0};
    errinfo err = {0};
    bool all = false;
    for (size_t i = 0; i < roster->count; i++)
        all = all || !*roster->jobs[i].ref.id;
    strvec_split(&argv, "qstat -f", " ");
    for (size_t i = 0; !all && i < roster->count; i++)
        strvec_add(&argv, roster->jobs[i].ref.id);
    if (!sched_run(&argv, &answer, &err)) {
        sched_roster_explain(roster, err.text);
        return;
    }
    pbs_parse_jobs(buffer_text(&answer.output), roster);
    pbs_parse_absent(buffer_text(&answer.errors), roster, in_history);
    for (size_t i = 0; all && answer.status == 0 && i < roster->count; i++) {
        sched_job *entry = &roster->jobs[i];
        if (entry->phase != SCHED_UNANSWERED || *entry->reason)
            continue;
        entry->phase = SCHED_ENDED;
        if (*entry->ref.id)
            strvec_add(in_history, entry->ref.id);
    }
    AUTO_FREE char *complaint = sched_complaint(&argv, &answer);
    if (answer.status != 0 || answer.output.length == 0)
        sched_roster_explain(roster, complaint);
    else
        sched_roster_explain(roster, "qstat's answer does not mention the job");
}

static void query_openpbs(sched_roster *roster) {
    AUTO_STRVEC in_history = {0};
    query_current(roster, &in_history);
    if (in_history.count == 0)
        return;
    AUTO_STRVEC argv = {0};
    AUTO_SPAWN_RESULT answer = {0};
    strvec_split(&argv, "qstat -x -f", " ");
    strvec_extend(&argv, &in_history);
    if (sched_run(&argv, &answer, NULL))
        pbs_parse_jobs(buffer_text(&answer.output), roster);
}

/* Torque has no history beyond what `qstat -f` shows. */
static void query_torque(sched_roster *roster) {
    AUTO_STRVEC in_history = {0};
    query_current(roster, &in_history);
}

/* One line for each MPI process or core, so a node comes many times. */
static bool read_node_file(strvec *lines, errinfo *err) {
    const char *path = getenv("PBS_NODEFILE");
    AUTO_BUFFER text = {0};
    if (path && !file_read(path, NODE_FILE_LIMIT, &text, err))
        return false;
    strvec_split(lines, buffer_text(&text), "\n");
    return true;
}

static bool read_allocation(sched_allocation *allocation, errinfo *err) {
    AUTO_STRVEC lines = {0};
    AUTO_JSON *seen = json_object();
    if (!read_node_file(&lines, err))
        return false;
    for (size_t i = 0; i < lines.count; i++) {
        if (!json_object_get(seen, lines.items[i]))
            strvec_add(&allocation->hosts, lines.items[i]);
        json_object_set_new_nocheck(seen, lines.items[i], json_true());
    }
    return true;
}

static sched_cause why_ending(const sched_ref *ref) {
    sched_job own = {.ref = *ref};
    AUTO(sched_roster_free) sched_roster roster = sched_roster_of(&own, 1);
    query_torque(&roster);
    return own.phase == SCHED_WAITING ? SCHED_REQUEUED : own.cause;
}

/* OpenPBS's pbsdsh knows a node by its line in the node file. */
static void openpbs_remote_command(const char *host, size_t gpus, strvec *argv, strvec *env) {
    (void)gpus;
    (void)env;
    AUTO_STRVEC lines = {0};
    read_node_file(&lines, NULL);
    size_t line = 0;
    while (line < lines.count && !str_equal(lines.items[line], host))
        line++;
    strvec_split(argv, "pbsdsh -n", " ");
    strvec_addf(argv, "%zu", line);
    strvec_add(argv, "--");
}

static void torque_remote_command(const char *host, size_t gpus, strvec *argv, strvec *env) {
    (void)gpus;
    (void)env;
    strvec_split(argv, "pbsdsh -h", " ");
    strvec_add(argv, host);
}

const sched_ops sched_openpbs = {
    .name = "openpbs",
    .directive = "#PBS",
    .submit_command = "qsub",
    .after_flag = "-W",
    .after_prefix = "depend=afterany:",
    .cancel_command = "qdel",
    .unfit_options = (const char *const[]){"-J", "-I", "-z", "block=", NULL},
    .prepare_submission = prepare_openpbs_submission,
    .write_header = write_openpbs_header,
    .query = query_openpbs,
    .read_allocation = read_allocation,
    .why_ending = why_ending,
    .remote_command = openpbs_remote_command,
};

const sched_ops sched_torque = {
    .name = "torque",
    .directive = "#PBS",
    .submit_command = "qsub",
    .after_flag = "-W",
    .after_prefix = "depend=afterany:",
    .cancel_command = "qdel",
    .unfit_options = (const char *const[]){"-t", "-I", "-z", "block=", NULL},
    .prepare_submission = prepare_torque_submission,
    .write_header = write_torque_header,
    .query = query_torque,
    .read_allocation = read_allocation,
    .why_ending = why_ending,
    .remote_command = torque_remote_command,
};
