#include "gpu/monitor.h"

#include "base/str.h"
#include "gpu/survey.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/spawn.h"
#include "os/user.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const double core_share = 0.004;
static const double survey_seconds = 60;
static const double longest_pause_seconds = 20, patience_seconds = 30;

static void read_card(const gpu_device *device, monitored_gpu *card) {
    *card = (monitored_gpu){.index = device->index, .health = device->health};
    STR_COPY(card->name, device->name);
    if (device->health != GPU_HEALTHY && device->health != GPU_SPLIT)
        return;
    card->sample = gpu_sample_read(device, GPU_SAMPLE_ALL & ~GPU_SAMPLE_ENERGY);
    card->process_count = gpu_sample_processes(device, card->processes, COUNT_OF(card->processes));
    for (size_t i = 0; i < card->process_count; i++)
        if (card->processes[i].visible)
            card->users[i] = user_name(card->processes[i].user);
}

static bool send_readings(int fd, const gpu_snapshot *snapshot) {
    AUTO_FREE monitored_gpus *gpus = mem_alloc(1, sizeof *gpus);
    if (snapshot->driver == GPU_DRIVER_BROKEN)
        STR_COPY(gpus->trouble, snapshot->trouble);
    for (size_t i = 0; i < snapshot->device_count && gpus->count < COUNT_OF(gpus->cards); i++)
        if (!snapshot->devices[i].is_instance)
            read_card(&snapshot->devices[i], &gpus->cards[gpus->count++]);
    size_t size = offsetof(monitored_gpus, cards) + gpus->count * sizeof(monitored_gpu);
    return send(fd, gpus, size, MSG_NOSIGNAL) >= 0;
}

/* Reads the cards of one survey until the next is due. False once nobody listens. */
static bool keep_reading(int fd, const gpu_snapshot *snapshot, double seconds) {
    double cost = 0;
    for (double until = clock_steady() + survey_seconds; clock_steady() < until;) {
        double before = clock_cpu();
        if (!send_readings(fd, snapshot))
            return false;
        double pause = fmax(seconds, fmin(cost / core_share, longest_pause_seconds));
        /* The first round loads the driver, so it says nothing about the later ones. */
        cost = cost > 0 ? clock_cpu() - before : 1e-9;
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, clock_poll_timeout(pause)) > 0)
            return false;
    }
    return true;
}

/* A process that has loaded the driver must not fork, so each survey gets a reader of its own. */
static _Noreturn void become_monitor(int fd, double seconds) {
    if (!spawn_prepare_child(&(spawn_options){.new_session = true}, fd))
        _exit(1);
    for (;;) {
        AUTO_SNAPSHOT snapshot = gpu_survey_now((gpu_question){.hurried = true});
        pid_t reader = fork();
        if (reader == 0)
            _exit(!keep_reading(fd, &snapshot, seconds));
        if (reader < 0 || spawn_wait(reader) != 0)
            _exit(0);
    }
}

void gpu_monitor_start(gpu_monitor *monitor, double seconds) {
    int ends[2] = {-1, -1};
    pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (child == 0)
        become_monitor(ends[1], seconds);
    file_close(&ends[1]);
    *monitor = (gpu_monitor){.child = child, .fd = ends[0], .heard = clock_steady()};
}

void gpu_monitor_collect(gpu_monitor *monitor, double seconds) {
    ssize_t got = 0;
    while ((got = recv(monitor->fd, &monitor->latest, sizeof monitor->latest, MSG_DONTWAIT)) > 0) {
        monitor->heard = clock_steady();
        monitor->has_spoken = true;
    }
    if (got == 0)
        file_close(&monitor->fd);
    if (monitor->fd < 0 || clock_steady() - monitor->heard > seconds + patience_seconds) {
        monitor->latest.count = 0;
        STR_COPY(monitor->latest.trouble, "the GPU driver does not answer");
    }
}

void gpu_monitor_stop(gpu_monitor *monitor) {
    if (monitor->child == 0)
        return;
    file_close(&monitor->fd);
    if (monitor->child > 0) {
        /* It leads a group, unless it has only just started. */
        if (kill(-monitor->child, SIGKILL) != 0)
            kill(monitor->child, SIGKILL);
        spawn_wait(monitor->child);
    }
    monitor->child = 0;
}
