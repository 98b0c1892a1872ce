/* How a keeper starts its node's ranks. */
#include "checkpoint/names.h"
#include "gpu/snapshot.h"
#include "image/image.h"
#include "keeper/keeper.h"
#include "launch/apptainer.h"
#include "launch/observer.h"
#include "launch/setup.h"
#include "os/file.h"
#include "os/path.h"
#include "os/spawn.h"
#include "store/owner.h"

#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A process of its own, so that the trainer's terminal outlives a killed keeper. It ends when the
 * last of the trainer has closed that terminal. */
static _Noreturn void relay_terminal(int terminal, int log) {
    spawn_options quiet = {.output = log, .new_session = true};
    proc_set_name("runner-relay");
    if (!spawn_prepare_child(&quiet, terminal))
        _exit(1);
    const int ignored[] = {SIGTERM, SIGINT, SIGHUP, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    char chunk[16384];
    for (ssize_t got; (got = read(terminal, chunk, sizeof chunk)) > 0;)
        file_write_all(STDOUT_FILENO, chunk, (size_t)got);
    _exit(0);
}

/* Returns the trainer's end of a pseudo-terminal whose output goes to the log. */
static int open_terminal(keeper *k, int log, errinfo *err) {
    AUTO_CLOSE int own_end = -1;
    int trainer_end = -1;
    struct winsize size = {.ws_row = 50, .ws_col = 200};
    struct termios modes;
    if (openpty(&own_end, &trainer_end, NULL, NULL, &size) != 0) {
        error_system(err, "cannot open a terminal for trainer.terminal");
        return -1;
    }
    /* The log is to hold what the trainer wrote, without a carriage return added to each line. */
    if (tcgetattr(trainer_end, &modes) == 0) {
        modes.c_oflag &= ~(tcflag_t)OPOST;
        tcsetattr(trainer_end, TCSANOW, &modes);
    }
    pid_t relay = fork();
    if (relay == 0)
        relay_terminal(own_end, log);
    if (relay < 0) {
        error_system(err, "cannot start the relay for trainer.terminal");
        file_close(&trainer_end);
    }
    keeper_add_helper(k, relay);
    return trainer_end;
}

/* Scripts take low numbers for files of their own. */
enum { INHERITED_MARKS = 200 };

static _Noreturn void become_rank(const keeper *k, size_t rank, const char *log, int output,
                                  int gate) {
    size_t node = rank / k->spec.ranks_per_node;
    /* An MPI launcher that aborts kills the keepers, and knows of no other processes. */
    if (k->spec.launcher == LAUNCHER_MPI)
        family_die_with_parent();
    AUTO_STRVEC env = {0};
    AUTO_STRVEC wrapped = {0};
    spec_rank_environment(&k->spec, node, rank % k->spec.ranks_per_node, &env);
    strvec_assign(&env, KEEPER_MARK, k->dir);
    strvec_assign(&env, "PWD", k->spec.dir);
    observer_apply(&k->spec, log, &env);
    apptainer_pass_masks(&env);
    AUTO_STRVEC contained = {0};
    if (keeper_expects_containers(k))
        container_wrap(&k->spec.argv, &contained);
    const strvec *command = contained.count ? &contained : &k->spec.argv;
    if (k->spec.setup)
        setup_wrap(k->spec.setup, command, &wrapped);
    command = k->spec.setup ? &wrapped : command;
    AUTO_STRVEC held = {0};
    /* A restored trainer has its libraries, and what CRIU does is not for the observer. */
    if (k->spec.saves_process && checkpoint_name_is_image(k->spec.checkpoint))
        strvec_unset(&env, "LD_PRELOAD");
    if (k->spec.saves_process)
        image_wrap(checkpoint_name_is_image(k->spec.checkpoint) ? k->spec.checkpoint : NULL,
                   command, &held);
    spawn_options options = {
        .argv = held.count ? &held : command,
        .program = held.count ? PATH_OWN_IMAGE : NULL,
        .env = &env,
        .dir = k->spec.dir,
        .output = output,
        .errors = output,
        .keep_fd = k->options.reservation_fd,
        .new_session = true,
    };
    const char *culprit = k->spec.dir;
    bool prepared = spawn_prepare_child(&options, gate);
    int trouble = errno;
    char go = 0;
    if (read(gate, &go, 1) != 1)
        _exit(LAUNCH_NOT_FOUND);
    if (prepared) {
        int marks = keeper_mark_gpus(k);
        if (marks >= 0)
            dup2(marks, INHERITED_MARKS);
        gpu_cpus near;
        if (k->spec.where.nodes[node].cpus && gpu_cpus_parse(k->spec.where.nodes[node].cpus, &near))
            proc_bind_cpus(near.words, COUNT_OF(near.words));
        spawn_exec(&options);
        trouble = errno;
        culprit = options.argv->items[0];
    }
    dprintf(STDERR_FILENO, LAUNCH_FAILURE_PREFIX "%s: %s\n", culprit, strerror(trouble));
    _exit(LAUNCH_NOT_FOUND);
}

static bool fork_rank(keeper *k, size_t local_rank, int gate, json_t *ranks, errinfo *err) {
    size_t rank = k->options.node * spec_ranks_per_keeper(&k->spec) + local_rank;
    AUTO_FREE char *path = keeper_log_path(k, local_rank);
    AUTO_CLOSE int log = keeper_open_log(k, path, err);
    AUTO_CLOSE int terminal = log >= 0 && k->spec.terminal ? open_terminal(k, log, err) : -1;
    int output = k->spec.terminal ? terminal : log;
    if (output < 0)
        return false;
    AUTO_FREE char *observed_log = keeper_observe_rank(k, path);
    if (!observer_make_records(&k->spec, observed_log, err))
        return false;
    pid_t child = fork();
    if (child == 0)
        become_rank(k, rank, observed_log, output, gate);
    proc_ref process;
    if (child < 0 || !proc_identify(child, &process))
        return error_system(err, "cannot start a process for the trainer");
    json_array_append_new(ranks, proc_ref_to_json(&process));
    return true;
}

bool keeper_start_ranks(keeper *k, errinfo *err) {
    /* Each rank waits for a byte from the gate, and exits if it closes instead. */
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) != 0)
        return error_system(err, "cannot start the trainer");
    AUTO_CLOSE int waiting_end = gate[0];
    AUTO_CLOSE int opening_end = gate[1];
    AUTO_JSON *ranks = json_array();
    for (size_t i = 0; i < spec_ranks_per_keeper(&k->spec); i++)
        if (!fork_rank(k, i, waiting_end, ranks, err))
            return false;
    json_t *record = journal_record("started");
    jsonx_set(record, "ranks", json_incref(ranks));
    /* Not synced: this guards against a dead keeper, and a power cut ends the trainer too. */
    if (!keeper_record(k, record, false, err) && !keeper_flush(k, false, err))
        return false;
    AUTO_FREE char *successor = owner_journal_path(k->dir, "keeper", k->report.keepers + 1);
    while (!file_is_absent(successor))
        if (file_exists(successor) || (errno != ENOENT && !keeper_outwait(k)))
            return error_fail(err, "another keeper has taken over");
    keeper_tend_logs(k);
    AUTO_BUFFER go = {0};
    buffer_add_repeated(&go, "+", json_array_size(ranks));
    return file_write_all(opening_end, go.data, go.length) ||
           error_system(err, "cannot start the trainer");
}
