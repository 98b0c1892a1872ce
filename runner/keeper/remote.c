#include "keeper/remote.h"

#include "base/str.h"
#include "checkpoint/growth.h"
#include "launch/mpi.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/path.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "run/node.h"
#include "run/run.h"
#include "sched/sched.h"
#include "store/store.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* Seconds beyond the grace, for a supervisor that is slow to notice. */
enum { DISMISSAL_SLACK = 30 };

static char *environment_path(const char *run_dir, int64_t attempt) {
    AUTO_FREE char *dir = store_attempt_dir(run_dir, attempt);
    return path_join(dir, "environment.json");
}

static bool describes_this_process(const char *variable) {
    return sched_is_job_variable(variable) || str_starts_with(variable, "HOSTNAME=") ||
           str_starts_with(variable, "PMI_") || str_starts_with(variable, "PMIX_") ||
           str_starts_with(variable, "OMPI_COMM_");
}

bool keeper_store_environment(const char *run_dir, int64_t attempt, errinfo *err) {
    AUTO_STRVEC variables = {0};
    for (char **variable = environ; *variable; variable++)
        if (!describes_this_process(*variable) || str_starts_with(*variable, "PMIX_MCA_"))
            strvec_add(&variables, *variable);
    AUTO_FREE char *path = environment_path(run_dir, attempt);
    AUTO_JSON *stored = json_object();
    jsonx_set(stored, "variables", jsonx_texts(&variables));
    return store_write_json(path, stored, err);
}

void keeper_load_environment(const char *run_dir, int64_t attempt) {
    AUTO_FREE char *path = environment_path(run_dir, attempt);
    AUTO_JSON *stored = store_read_json(path, NULL);
    AUTO_STRVEC variables = {0};
    jsonx_get_texts(stored, "variables", &variables);
    for (size_t i = 0; i < variables.count; i++) {
        char *value = variables.items[i];
        const char *name = strsep(&value, "=");
        if (value)
            setenv(name, value, 1);
    }
}

void keeper_add_command(const char *verb, const char *run_dir, int64_t attempt, strvec *argv) {
    run_add_command(argv, verb, run_dir);
    strvec_addf(argv, "%" PRId64, attempt);
}

bool keeper_become_launcher(const char *run_dir, int64_t attempt, errinfo *err) {
    AUTO_SPEC spec = {0};
    AUTO_STRVEC argv = {0};
    if (!run_read_spec(run_dir, attempt, &spec, err) || !mpi_launcher_command(&spec, &argv, err) ||
        !keeper_store_environment(run_dir, attempt, err))
        return false;
    keeper_add_command("__keep", run_dir, attempt, &argv);
    strvec_add(&argv, "mpi");
    spawn_exec(&(spawn_options){.argv = &argv});
    return error_system(err, "%s", argv.items[0]);
}

void keeper_await_dismissal(const char *run_dir, const attempt_spec *spec, int signal_fd) {
    AUTO(growth_free) growth_watch growth = {0};
    double patience = clock_steady() + 2 * spec->grace + DISMISSAL_SLACK;
    while (clock_steady() < patience || growth_continues(&growth, spec->checkpoint_dir)) {
        AUTO_STRVEC orders = {0};
        attempt_read_orders(run_dir, spec->attempt, &orders);
        if (strvec_contains(&orders, ORDER_DISMISS) || signals_next(signal_fd) == SIGTERM)
            return;
        clock_sleep(0.1);
    }
}

void keeper_forget_environment(const char *run_dir, int64_t attempt) {
    AUTO_FREE char *path = environment_path(run_dir, attempt);
    disk_remove(path, NULL);
}
