/* How a keeper follows, signals and ends the containers that Docker or Podman runs for the trainer.
 * Their processes may be root's, and can then be signalled only through the engine. */
#include "base/str.h"
#include "keeper/keeper.h"
#include "launch/container.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/spawn.h"
#include "os/targets.h"

#include <signal.h>
#include <string.h>

enum { ENGINE_SECONDS = 20, PROC_FILE_LIMIT = 1 << 20, LAST_TRIES = 5 };

/* NULL until the engine has made the container. */
static char *id_of(const run_container *container) {
    char *id = file_read_word(container->id_file);
    if (id && (!*id || *id == '-'))
        mem_release(&id);
    return id;
}

/* Runs the engine with `before`, the container's id and `last`, which may be NULL. */
static bool ask_engine(const run_container *container, const char *before, const char *last,
                       spawn_result *answer) {
    AUTO_FREE char *id = id_of(container);
    AUTO_STRVEC argv = {0};
    strvec_extend(&argv, &container->engine);
    strvec_split(&argv, before, " ");
    strvec_add(&argv, id ? id : "");
    if (last) {
        strvec_split(&argv, "/bin/sh -c", " ");
        strvec_add(&argv, last);
    }
    return id &&
           spawn_capture(&(spawn_options){.argv = &argv, .env = &container->env}, NULL,
                         ENGINE_SECONDS, answer, NULL) &&
           answer->status == 0;
}

/* 0 unless it runs. */
static pid_t ask_pid(const run_container *container) {
    AUTO_SPAWN_RESULT answer = {0};
    return ask_engine(container, "inspect --format {{.State.Pid}}", NULL, &answer)
               ? (pid_t)strtol(buffer_text(&answer.output), NULL, 10)
               : 0;
}

/* A daemon on another machine, or outside this process's own container, gives a number that means
 * some other process here. */
static bool is_the_containers(const keeper *k, const run_container *container, pid_t pid) {
    AUTO_FREE char *id = id_of(container);
    AUTO_FREE char *mark = str_format(KEEPER_MARK "=%s", k->dir);
    AUTO_BUFFER groups = {0};
    proc_read_file(pid, "cgroup", PROC_FILE_LIMIT, &groups);
    return (id && strstr(buffer_text(&groups), id)) || proc_has_variable(pid, mark);
}

/* One that a script started with --detach outlives its client, and is asked about once more. */
static void seek(keeper *k, run_container *container) {
    container->is_settled = proc_probe(&container->client) != PROC_ALIVE;
    pid_t pid = ask_pid(container);
    container->is_settled |= pid > 0;
    if (pid > 0 && is_the_containers(k, container, pid) && proc_identify(pid, &container->first))
        containers_write(k->dir, container, NULL);
}

/* Under MPI the attempt's variables are the keeper's own. */
bool keeper_expects_containers(const keeper *k) {
    return k->spec.launcher == LAUNCHER_MPI
               ? getenv(CONTAINER_VARIABLES) != NULL
               : strvec_lookup(&k->spec.env, CONTAINER_VARIABLES) != NULL;
}

bool keeper_tend_containers(keeper *k) {
    if (!keeper_expects_containers(k))
        return false;
    containers_read(k->dir, &k->containers);
    bool any_lives = false;
    for (size_t i = 0; i < k->containers.count; i++) {
        run_container *container = &k->containers.items[i];
        if (!container->first.pid && !container->is_settled)
            seek(k, container);
        any_lives |= container->first.pid && proc_probe(&container->first) == PROC_ALIVE;
    }
    return any_lives;
}

static const run_container *container_around(const keeper *k, const proc_info *process) {
    for (proc_info at = *process; k->containers.count;) {
        const run_container *container = containers_begun_by(&k->containers, &at);
        if (container)
            return container;
        if (at.parent <= 1 || !proc_inspect(at.parent, &at))
            break;
    }
    return NULL;
}

bool keeper_signal(const keeper *k, const proc_info *process, int signal_number) {
    const run_container *container = container_around(k, process);
    bool is_first = container && container->first.pid == process->pid;
    /* A container's first process ignores what would end any other. A shell may have a trainer
     * below it that is about to save. */
    if (is_first && k->stopping && signal_number == k->spec.stop_signal &&
        proc_inner_pid(process->pid) == 1 && targets_dies_of(process, signal_number) &&
        !proc_is_shell(process->pid))
        signal_number = SIGKILL;
    proc_ref ref = proc_ref_of(process);
    bool reached = proc_signal(&ref, signal_number);
    if (reached || !container || proc_probe(&ref) != PROC_ALIVE ||
        (signal_number == SIGKILL && !is_first))
        return reached;
    AUTO_SPAWN_RESULT answer = {0};
    AUTO_FREE char *to_first = str_format("kill --signal %d", signal_number);
    long inner = proc_inner_pid(process->pid);
    AUTO_FREE char *to_other = str_format("kill -%d %ld", signal_number, inner);
    return is_first ? ask_engine(container, to_first, NULL, &answer)
                    : inner > 0 && ask_engine(container, "exec", to_other, &answer);
}

void keeper_end_containers(keeper *k) {
    keeper_tend_containers(k);
    for (size_t i = 0; i < k->containers.count; i++)
        for (int try = 0; try < LAST_TRIES && ask_pid(&k->containers.items[i]) > 0; try++) {
            AUTO_SPAWN_RESULT answer = {0};
            clock_sleep(try);
            ask_engine(&k->containers.items[i], "kill", NULL, &answer);
        }
}
