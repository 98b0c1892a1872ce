/* A job as its own processes see it. */
#include "sched/ops.h"

#include "base/str.h"
#include "os/proc.h"

#include <string.h>

void sched_allocation_free(sched_allocation *allocation) {
    strvec_free(&allocation->hosts);
    *allocation = (sched_allocation){0};
}

static const sched_ops *scheduler_here(const char **job_id) {
    if (!str_is_empty(*job_id = getenv("SLURM_JOB_ID")))
        return &sched_slurm;
    if (str_is_empty(*job_id = getenv("PBS_JOBID")))
        return NULL;
    bool torque = getenv("PBS_NUM_NODES") || getenv("PBS_GPUFILE") || getenv("PBS_VERSION");
    return torque ? &sched_torque : &sched_openpbs;
}

static void put_first(strvec *hosts, const char *name) {
    for (size_t i = 0; i < hosts->count; i++) {
        char *host = hosts->items[i];
        if (sched_same_host(host, name)) {
            memmove(hosts->items + 1, hosts->items, i * sizeof *hosts->items);
            hosts->items[0] = host;
            return;
        }
    }
}

bool sched_allocation_here(sched_allocation *allocation, errinfo *err) {
    const char *job_id = NULL;
    *allocation = (sched_allocation){.ops = scheduler_here(&job_id)};
    if (!allocation->ops)
        return true;
    STR_COPY(allocation->ref.id, job_id);
    if (!allocation->ops->read_allocation(allocation, err))
        return error_wrap(err, "cannot tell which nodes job %s has", job_id);
    const char *node = allocation->ops == &sched_slurm ? getenv("SLURMD_NODENAME") : NULL;
    node = node ? node : proc_host_name();
    if (allocation->hosts.count == 0)
        strvec_add(&allocation->hosts, node);
    put_first(&allocation->hosts, node);
    return true;
}

sched_cause sched_why_ending(const sched_allocation *allocation) {
    return allocation->ops->why_ending(&allocation->ref);
}

sched_preemption sched_ask_preemption(const sched_allocation *allocation) {
    return allocation->ops->ask_preemption ? allocation->ops->ask_preemption(&allocation->ref)
                                           : SCHED_PREEMPTION_UNANNOUNCED;
}

void sched_remote_command(const sched_allocation *allocation, const char *host, size_t gpus,
                          strvec *argv, strvec *env) {
    sched_find_commands(allocation->ops);
    allocation->ops->remote_command(host, gpus, argv, env);
}

bool sched_remote_inherits(const sched_allocation *allocation) {
    return allocation->ops->remote_inherits;
}

static bool starts_with_any(const char *text, const char *const *prefixes) {
    for (; *prefixes; prefixes++)
        if (str_starts_with(text, *prefixes))
            return true;
    return false;
}

bool sched_is_job_variable(const char *variable) {
    /* These say where the scheduler is, not what a job has. */
    static const char *const SITE[] = {"SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT",
                                       "SLURM_MPI_", "PBS_CONF_FILE",  "PBS_DEFAULT",
                                       "PBS_SERVER", "PBS_EXEC",       NULL};
    static const char *const JOB[] = {"SLURM_",
                                      "SLURMD_",
                                      "PBS_",
                                      "CUDA_VISIBLE_DEVICES",
                                      "ROCR_VISIBLE_DEVICES",
                                      "GPU_DEVICE_ORDINAL",
                                      NULL};
    const char *job_id = NULL;
    /* A folder made for one job goes away with it. */
    if (str_starts_with(variable, "TMPDIR=") && scheduler_here(&job_id))
        return strstr(variable, job_id) != NULL;
    return starts_with_any(variable, JOB) && !starts_with_any(variable, SITE);
}
