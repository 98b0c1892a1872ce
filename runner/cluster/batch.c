#include "cluster/batch.h"

#include "base/str.h"
#include "base/units.h"
#include "cluster/jobs.h"
#include "os/path.h"
#include "os/signals.h"
#include "store/store.h"

#include <math.h>

enum { MAX_GPUS = 1 << 20, MAX_SUCCESSORS = 1000 };

bool batch_is_wanted(const settings *s) {
    return !settings_is(s, "cluster.scheduler", "none");
}

opt_int batch_gpu_count(const settings *s) {
    AUTO_STRVEC choices = {0};
    int64_t count = 0;
    settings_list(s, "gpu.count", &choices);
    bool known = choices.count > 0 && number_parse_int(choices.items[0], &count);
    return known ? known_int(count) : (opt_int){0};
}

int64_t batch_node_count(const settings *s) {
    opt_int nodes = settings_integer(s, "cluster.nodes");
    return nodes.known ? nodes.value : 1;
}

double batch_margin(const settings *s, opt_real walltime) {
    double margin = settings_real(s, "cluster.margin").value;
    return walltime.known ? fmin(margin, walltime.value / 4) : margin;
}

const sched_ops *batch_scheduler(const settings *s, errinfo *err) {
    const sched_ops *ops = sched_detect(settings_text(s, "cluster.scheduler"), err);
    return ops && sched_check_installed(ops, err) ? ops : NULL;
}

static const char *text_or_null(const settings *s, const char *key) {
    const char *text = settings_text(s, key);
    return str_is_empty(text) ? NULL : text;
}

static int64_t mpi_tasks(const settings *s) {
    if (!settings_is(s, "trainer.launcher", "mpi"))
        return 0;
    opt_int ranks = settings_integer(s, "trainer.ranks");
    int64_t tasks = ranks.known ? ranks.value : batch_gpu_count(s).value;
    return tasks > 0 ? tasks : 1;
}

bool batch_write_script(const settings *resolved, const sched_ops *ops, const char *run_dir,
                        const char *tag, sched_script *script, errinfo *err) {
    AUTO_STRVEC options = {0};
    AUTO_STRVEC command = {0};
    AUTO_FREE char *output = jobs_path(run_dir, tag, "out");
    AUTO_FREE char *remark =
        str_format("Supervises the run %s. The trainer and its settings are in the run's folder.",
                   path_name(run_dir));
    run_add_command(&command, "__job", run_dir);
    strvec_add(&command, tag);
    sched_request request = {
        .tag = tag,
        .output = output,
        .queue = text_or_null(resolved, "cluster.queue"),
        .account = text_or_null(resolved, "cluster.account"),
        .host = text_or_null(resolved, "cluster.host"),
        .gpu_type = text_or_null(resolved, "cluster.gpuType"),
        .gpu_request = text_or_null(resolved, "cluster.gpuRequest"),
        .nodes = batch_node_count(resolved),
        .gpus = batch_gpu_count(resolved).value,
        .tasks = mpi_tasks(resolved),
        .cpus = settings_integer(resolved, "cluster.cpus"),
        .memory_bytes = settings_integer(resolved, "cluster.memory"),
        .walltime = settings_real(resolved, "cluster.walltime"),
        .rerunnable = settings_can_resume(resolved),
        .options = &options,
        .remark = remark,
        .command = &command,
    };
    return settings_words(resolved, "cluster.options", &options, err) &&
           sched_write_script(ops, &request, script, err);
}

bool batch_preview_placement(const settings *s, placement *where, errinfo *err) {
    opt_int gpus = batch_gpu_count(s);
    int64_t nodes = batch_node_count(s);
    if (!gpus.known && !settings_is(s, "cluster.gpuRequest", "none"))
        return error_usage(err, "a scheduler must be asked for a number of GPUs, so gpu.count "
                                "cannot be `all`; give the number that a node has");
    if (nodes > SCHED_MAX_NODES || nodes * gpus.value > MAX_GPUS)
        return error_usage(err, "cluster.nodes may be at most %d, and times gpu.count at most %d",
                           SCHED_MAX_NODES, MAX_GPUS);
    if (settings_integer(s, "cluster.successors").value > MAX_SUCCESSORS)
        return error_usage(err, "cluster.successors may be at most %d", MAX_SUCCESSORS);
    for (int64_t i = 0; i < nodes; i++) {
        AUTO_FREE char *host = str_format("node%lld", (long long)i + 1);
        placement_node *node = placement_add_node(where, host);
        placement_add_unseen_gpus(node, gpus.known ? (size_t)gpus.value : 1);
    }
    return true;
}

static void warn_about_walltime(const settings *written, strvec *warnings) {
    opt_real walltime = settings_real(written, "cluster.walltime");
    AUTO_FREE char *limit = walltime.known
                                ? str_format("walltime of %s", units_duration(walltime.value).text)
                                : str_dup("site's walltime");
    if (!settings_saves_on_request(written))
        strvec_addf(warnings,
                    "nothing makes the trainer save before the %s: unless it saves on SIG%s, the "
                    "work since its last checkpoint is lost there; set checkpoint.signal",
                    limit,
                    signals_name((int)settings_integer(written, "trainer.stopSignal").value));
    if (!settings_can_resume(written))
        strvec_addf(
            warnings,
            "the run cannot go on past the %s, as the config does not say how to resume; "
            "set trainer.resumeArgs, or restart.max if the trainer finds its own checkpoint",
            limit);
}

char *batch_preview_script(const settings *written, const settings *resolved, const char *run_id,
                           strvec *warnings, errinfo *err) {
    const char *name = settings_text(written, "cluster.scheduler");
    errinfo trouble = {0};
    const sched_ops *ops = sched_detect(name, &trouble);
    if (!ops) {
        strvec_addf(warnings, "the script is written for OpenPBS; %s", trouble.text);
        ops = sched_named("openpbs");
    }
    warn_about_walltime(written, warnings);
    char tag[SCHED_TAG_SIZE];
    sched_make_tag(tag, run_id, 0);
    AUTO_FREE char *run_dir = store_run_dir(run_id);
    AUTO_SCRIPT script = {0};
    return batch_write_script(resolved, ops, run_dir, tag, &script, err) ? buffer_take(&script.text)
                                                                         : NULL;
}
