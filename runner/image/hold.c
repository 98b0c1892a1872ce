/* The holder and init. */
#include "gpu/suspend.h"
#include "helpers/observer/record.h"
#include "image/internal.h"
#include "launch/setup.h"
#include "os/disk.h"
#include "os/family.h"
#include "os/namespaces.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "os/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PID_SPREAD = 30000, GPU_PATIENCE_SECONDS = 3600 };

static const int passed_on[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, 0};

typedef struct {
    const char *image;
    const json_t *manifest; /* NULL for a fresh start */
    const strvec *trainer;
    pid_t first_pid;
    int signal_fd;
    int report; /* takes the trainer's wait status, and whether it left other processes */
} holding;

void image_wrap(const char *image, const strvec *trainer, strvec *argv) {
    strvec_adopt(argv, path_self());
    strvec_add(argv, "__hold");
    if (image)
        strvec_add(argv, image);
    strvec_add(argv, "--");
    strvec_extend(argv, trainer);
}

int hold_take_turn(void) {
    int fd = file_open("/proc/1/ns/pid", NULL);
    flock(fd, LOCK_EX);
    return fd;
}

static _Noreturn void give_up(const char *what, const char *why, int status) {
    dprintf(STDERR_FILENO, LAUNCH_FAILURE_PREFIX "%s: %s\n", what, why);
    _exit(status);
}

/* The reservation's descriptors stay with the holder and init, as no image can have them. */
static pid_t start_trainer(const holding *h, errinfo *err) {
    pid_t child = namespaces_continue_pids(h->first_pid, err) ? fork() : -1;
    if (child != 0)
        return child;
    spawn_options options = {h->trainer, .output = SPAWN_INHERIT, .errors = SPAWN_INHERIT,
                             .new_session = true};
    if (spawn_prepare_child(&options, -1))
        spawn_exec(&options);
    give_up(h->trainer->items[0], strerror(errno), LAUNCH_NOT_FOUND);
}

/* A restored observer writes where it always did, so that place has to show this attempt's. */
static bool redirect_observer(const json_t *manifest, errinfo *err) {
    const char *stem = getenv(OBSERVER_VARIABLE);
    AUTO_FREE char *first = jsonx_dup_text(manifest, "observer");
    if (!stem || !first)
        return true;
    records_note_loaded(stem);
    AUTO_FREE char *source = path_parent(stem);
    AUTO_FREE char *target = path_parent(first);
    return disk_make_dirs(target, DISK_PRIVATE_DIR, err) && namespaces_cover(source, target, err);
}

/* The keeper's link to a spool goes by a pid that means nothing in here. */
static void relink_spool(void) {
    const char *stem = getenv(OBSERVER_VARIABLE);
    AUTO_FREE char *log = stem ? str_format("%s" OBSERVER_LOG, stem) : NULL;
    AUTO_FREE char *target = log ? file_read_link(log) : NULL;
    if (target && disk_remove(log, NULL))
        disk_symlink("/proc/1/fd/1", log, NULL);
}

static json_t *move_gpu_back(void *pid) {
    errinfo err;
    bool is_back = gpu_suspend_open(&err) && gpu_suspend_undo(*(pid_t *)pid, &err);
    return json_pack("{so}", "refusal", jsonx_text(is_back ? "" : err.text));
}

static bool restore_gpu(pid_t pid, errinfo *err) {
    worker moving = {0};
    if (!worker_start(&moving, move_gpu_back, &pid, err))
        return false;
    AUTO_JSON *result = worker_await(&moving, GPU_PATIENCE_SECONDS);
    AUTO_FREE char *refusal = jsonx_dup_text(result, "refusal");
    return str_equal(refusal, "") ||
           error_fail(err, "%s", refusal ? refusal : "the driver gave no answer");
}

static pid_t restore_trainer(const holding *h, errinfo *err) {
    AUTO_FREE char *line = jsonx_dup_text(h->manifest, "line");
    pid_t gpu = (pid_t)jsonx_get_int(h->manifest, "gpu").value;
    if (!redirect_observer(h->manifest, err) ||
        !criu_restore(h->image, h->manifest, STDOUT_FILENO, err) ||
        !namespaces_continue_pids(h->first_pid, err))
        return -1;
    records_note_read(getenv(OBSERVER_VARIABLE), h->image);
    if (line)
        file_write_all(STDOUT_FILENO, line, strlen(line));
    kill(-1, SIGCONT);
    return !gpu || restore_gpu(gpu, err) ? (pid_t)jsonx_get_int(h->manifest, "root").value : -1;
}

static int await_signal(int signal_fd) {
    poll(&(struct pollfd){signal_fd, POLLIN, 0}, 1, -1);
    return signals_next(signal_fd);
}

/* What the trainer leaves running is the keeper's to deal with, so init stays until that has gone.
 */
static _Noreturn void reap(const holding *h, pid_t root) {
    int told[2] = {0, false};
    for (bool lives = true;;) {
        pid_t child = 0;
        bool has_ended = false;
        for (int status = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;)
            if (child == root && lives) {
                told[0] = status;
                has_ended = true;
            }
        if (has_ended) {
            lives = false;
            told[1] = child == 0;
            family_outlive_parent();
            file_write_all(h->report, told, sizeof told);
        }
        if (child < 0)
            _exit(0);
        int number = await_signal(h->signal_fd);
        if (number && number != SIGCHLD)
            kill(lives ? root : -1, number);
    }
}

static _Noreturn void be_init(const holding *h) {
    errinfo err = {.text = "no process could be started"};
    family_die_with_parent();
    if (poll(&(struct pollfd){h->report, 0, 0}, 1, 0) != 0 || !namespaces_settle(&err))
        give_up("checkpoint.method = process", err.text, LAUNCH_SETUP_FAILED);
    int turn = hold_take_turn();
    proc_set_name(IMAGE_INIT_NAME);
    relink_spool();
    pid_t root = h->manifest ? restore_trainer(h, &err) : start_trainer(h, &err);
    if (root < 0 && h->manifest)
        error_prepend(&err, "%s cannot be restored, and stays", path_name(h->image));
    if (root < 0)
        give_up("checkpoint.method = process", err.text, LAUNCH_SETUP_FAILED);
    namespaces_drop_powers();
    close(turn);
    reap(h, root);
}

static _Noreturn void end_as(int wait_status) {
    if (WIFSIGNALED(wait_status)) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        signals_reset(false);
        raise(WTERMSIG(wait_status));
    }
    _exit(spawn_status(wait_status));
}

static _Noreturn void stand_for(pid_t init, int signal_fd, int report) {
    struct pollfd news[] = {{report, POLLIN, 0}, {signal_fd, POLLIN, 0}};
    while (poll(news, COUNT_OF(news), -1) <= 0 || !news[0].revents)
        for (int number; (number = signals_next(signal_fd));)
            if (number != SIGCHLD)
                kill(init, number);
    int told[2] = {0, false}, own = 0;
    bool is_told = read(report, told, sizeof told) == sizeof told;
    if (!told[1])
        waitpid(init, &own, 0);
    end_as(is_told ? told[0] : own);
}

bool image_hold(const char *image, const strvec *trainer, errinfo *err) {
    AUTO_JSON *manifest = image ? manifest_read(image, err) : NULL;
    int report[2];
    if ((image && !manifest) || !namespaces_leave(jsonx_get_real(manifest, "steady"), err))
        return false;
    if (pipe2(report, O_CLOEXEC) != 0)
        return error_system(err, "cannot make a pipe");
    if (image)
        criu_work_in(getenv("RUNNER_NODE_DIR"));
    /* Programs name their files in /tmp by their pids, so two runs should not have the same. */
    holding h = {image,
                 manifest,
                 trainer,
                 IMAGE_FIRST_PID + getpid() % PID_SPREAD,
                 signals_catch(passed_on),
                 report[1]};
    pid_t init = fork();
    if (init < 0)
        return error_system(err, "cannot start a process");
    close(report[init ? 1 : 0]);
    if (init == 0)
        be_init(&h);
    proc_set_name("runner-holder");
    stand_for(init, h.signal_fd, report[0]);
}
