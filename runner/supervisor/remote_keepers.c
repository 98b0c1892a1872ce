#include "supervisor/remote_keepers.h"

#include "base/str.h"
#include "keeper/remote.h"
#include "launch/setup.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "os/spawn.h"
#include "sched/sched.h"
#include "store/store.h"
#include "supervisor/internal.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* What a starter says goes where its first rank's output does, so that `logs` shows it. */
static bool start(supervisor *sup, size_t index, spawn_options options, int64_t attempt,
                  size_t rank, errinfo *err) {
    AUTO_FREE char *path = store_log_path(sup->run.dir, attempt, index, rank);
    AUTO_FREE char *dir = path_parent(path);
    if (!disk_make_dirs(dir, DISK_PRIVATE_DIR, err))
        return false;
    AUTO_CLOSE int log = disk_open(path, O_WRONLY | O_CREAT | O_APPEND, DISK_PRIVATE, err);
    options.output = options.errors = log;
    options.new_session = true;
    pid_t child = log < 0 ? -1 : spawn_start(&options, err);
    sup->keepers[index].pid = child > 0 ? child : 0;
    return child > 0;
}

static bool start_on_other_nodes(supervisor *sup, const attempt_spec *spec, errinfo *err) {
    AUTO_ALLOCATION here = {0};
    if (!sched_allocation_here(&here, err))
        return false;
    if (!here.ops)
        return error_fail(err, "its other nodes cannot be reached from outside their job");
    if (!sched_remote_inherits(&here) &&
        !keeper_store_environment(sup->run.dir, spec->attempt, err))
        return false;
    for (size_t node = 1; node < spec->where.node_count; node++) {
        AUTO_STRVEC argv = {0};
        AUTO_STRVEC env = {0};
        sched_remote_command(&here, spec->where.nodes[node].host, spec->where.nodes[node].gpu_count,
                             &argv, &env);
        keeper_add_command("__keep", sup->run.dir, spec->attempt, &argv);
        strvec_addf(&argv, "%zu", node);
        if (!start(sup, node, (spawn_options){.argv = &argv, .env = &env}, spec->attempt,
                   node * spec->ranks_per_node, err))
            return false;
    }
    return true;
}

static bool start_launcher(supervisor *sup, const attempt_spec *spec, errinfo *err) {
    AUTO_STRVEC command = {0};
    AUTO_STRVEC wrapped = {0};
    keeper_add_command("__mpi", sup->run.dir, spec->attempt, &command);
    if (spec->setup)
        setup_wrap(spec->setup, &command, &wrapped);
    spawn_options options = {
        .argv = spec->setup ? &wrapped : &command,
        .env = &spec->env,
        .dir = spec->dir,
        .keep_fd = sup->reservation ? reserve_held_fd(sup->reservation) : -1,
    };
    return start(sup, 0, options, spec->attempt, 0, err);
}

bool remote_keepers_start(supervisor *sup, const attempt_spec *spec, errinfo *err) {
    if (spec->launcher == LAUNCHER_MPI)
        return start_launcher(sup, spec, err);
    return spec->where.node_count == 1 || start_on_other_nodes(sup, spec, err);
}

static bool is_mpi(const supervisor *sup) {
    return run_state_last_attempt(&sup->run.state)->mpi_ranks > 0;
}

bool remote_keepers_include(const supervisor *sup, size_t index) {
    return index > 0 || is_mpi(sup);
}

/* NFS may answer from its cache that a file is not there, until the folder is opened. */
static void read_last_words(supervisor *sup, size_t index) {
    int64_t attempt = run_state_last_attempt(&sup->run.state)->number;
    AUTO_FREE char *dir = store_node_dir(sup->run.dir, attempt, index);
    AUTO_STRVEC names = {0};
    file_list(dir, &names, NULL);
    node_report_refresh(&sup->report.nodes[index], dir);
}

/* Unless a rank is known to have failed, the starter's failure stands for that of its ranks. */
static void give_up(supervisor *sup, size_t index, int starter_status) {
    const rank_report *verdict = attempt_verdict(&sup->report, NULL);
    bool explained = verdict && verdict->exit_code.value != 0;
    node_report *lost = &sup->report.nodes[index];
    if (lost->rank_count == 0)
        (void)ARRAY_ADD(lost->ranks, lost->rank_count);
    node_report_abandon(lost);
    if (explained || lost->ranks[0].exit_code.known)
        return;
    lost->ranks[0].exit_code = starter_status ? known_int(starter_status) : (opt_int){0};
    lost->ranks[0].time = clock_now();
    supervisor_stop(sup, STOP_RANK_DIED, "a rank's keeper is gone");
}

bool remote_keepers_tend(supervisor *sup, size_t index) {
    node_report *node = &sup->report.nodes[index];
    const keeper_child *starter = &sup->keepers[is_mpi(sup) ? 0 : index];
    if (starter->pid) {
        /* Without a keeper there, nobody reads the order to stop. */
        if (sup->stopping && sup->report.nodes[is_mpi(sup) ? 0 : index].keepers == 0)
            kill(-starter->pid, SIGTERM);
        return false;
    }
    if (!node->done)
        read_last_words(sup, index);
    if (!node->done && !node->in_doubt && (!sup->inherited_attempt || node_life(node) == PROC_GONE))
        give_up(sup, index, starter->status);
    return node->done;
}

void remote_keepers_dismiss(supervisor *sup) {
    if (!remote_keepers_include(sup, sup->report.node_count - 1))
        return;
    for (size_t i = 0; i < sup->report.node_count; i++)
        if (!sup->report.nodes[i].done)
            return;
    int64_t attempt = run_state_last_attempt(&sup->run.state)->number;
    keeper_forget_environment(sup->run.dir, attempt);
    if (is_mpi(sup))
        attempt_order(&sup->report, sup->run.dir, attempt, ORDER_DISMISS, NULL);
}
