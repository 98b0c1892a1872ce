#include "keeper/sampler.h"

#include "base/str.h"
#include "energy/meter.h"
#include "energy/samples.h"
#include "keeper/activity_meter.h"
#include "launch/container.h"
#include "os/clock.h"
#include "os/family.h"
#include "os/file.h"
#include "os/path.h"
#include "os/spawn.h"
#include "run/containers.h"
#include "run/node.h"
#include "store/store.h"

#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

static const char samples_prefix[] = "samples.", activity_prefix[] = "activity.";
static const double last_reading_seconds = 3;

typedef struct {
    const attempt_spec *spec;
    const placement_node *node;
    const char *run_dir;
    const char *path, *activity_path;
    size_t first_keeper, keeper_count; /* the node's */
    size_t keepers_read;               /* those whose ranks are known */
    int keeper_fd;                     /* at its end once the keeper has finished or died */
    proc_ref *ranks;
    size_t rank_count;
    double containers_due; /* clock_steady */
    gpu_meter gpus;
} sampler;

static void list_numbered(const char *run_dir, const run_attempt *attempt, size_t node,
                          const char *prefix, strvec *paths) {
    AUTO_FREE char *dir =
        store_node_dir(run_dir, attempt->number, node * attempt_keepers_per_node(attempt));
    AUTO_STRVEC names = {0};
    file_list(dir, &names, NULL);
    strvec_sort_natural(&names);
    for (size_t i = 0; i < names.count; i++) {
        const char *suffix = str_after(names.items[i], prefix);
        int64_t keeper = 0;
        if (suffix && number_parse_int(suffix, &keeper))
            strvec_adopt(paths, path_join(dir, names.items[i]));
    }
}

void sampler_list(const char *run_dir, const run_attempt *attempt, strvec *paths) {
    for (size_t node = 0; node < attempt->where.node_count; node++)
        list_numbered(run_dir, attempt, node, samples_prefix, paths);
}

void sampler_list_activity(const char *run_dir, const run_attempt *attempt, size_t node,
                           strvec *paths) {
    list_numbered(run_dir, attempt, node, activity_prefix, paths);
}

/* The ranks of other keepers, and those that this one took over, are not its descendants. */
static void learn_ranks(sampler *s) {
    for (; s->keepers_read < s->keeper_count; s->keepers_read++) {
        AUTO_FREE char *dir =
            store_node_dir(s->run_dir, s->spec->attempt, s->first_keeper + s->keepers_read);
        node_report report = {0};
        node_report_refresh(&report, dir);
        AUTO_FREE rank_report *ranks = report.ranks;
        if (!report.rank_count)
            return;
        for (size_t i = 0; i < report.rank_count; i++) {
            *ARRAY_ADD(s->ranks, s->rank_count) = ranks[i].process;
            gpu_meter_add_root(&s->gpus, ranks[i].process.pid);
        }
    }
}

/* Nor are the processes of containers, which the keepers find a moment after they start. */
static void learn_containers(sampler *s) {
    if (!strvec_lookup(&s->spec->env, CONTAINER_VARIABLES))
        return;
    AUTO_CONTAINERS containers = {0};
    for (size_t i = 0; i < s->keeper_count; i++) {
        AUTO_FREE char *dir = store_node_dir(s->run_dir, s->spec->attempt, s->first_keeper + i);
        containers_read(dir, &containers);
    }
    for (size_t i = 0; i < containers.count; i++)
        if (containers.items[i].first.pid)
            gpu_meter_add_root(&s->gpus, containers.items[i].first.pid);
}

/* Asking the process, not the run's events, also works on other nodes and with no supervisor. */
static bool is_paused(const sampler *s) {
    proc_info info;
    for (size_t i = 0; i < s->rank_count; i++)
        if (proc_inspect(s->ranks[i].pid, &info))
            return info.state == 'T';
    return false;
}

static void record(sampler *s, const energy_sensors *sensors) {
    AUTO_METER meter = energy_meter_start(sensors);
    AUTO_SAMPLES_WRITER writer = {0};
    STR_COPY(meter.layout.host, s->node->host);
    bool will_stay = energy_sensors_readable(sensors);
    /* From here on the keeper waits for the last reading. It may have finished already. */
    if (send(s->keeper_fd, &will_stay, 1, MSG_NOSIGNAL) != 1)
        return;
    /* What a full disk refuses, the writer tries again with each row. */
    samples_create(&writer, s->path, &meter.layout, NULL);
    activity_meter activity;
    activity_meter_start(&activity, &s->gpus, s->activity_path);
    for (bool ended = !will_stay; !ended;) {
        struct pollfd keeper = {s->keeper_fd, POLLIN, 0};
        double delay = fmin(energy_meter_delay(&meter), activity_meter_delay(&activity));
        ended = poll(&keeper, 1, clock_poll_timeout(delay)) > 0;
        learn_ranks(s);
        if (clock_steady() >= s->containers_due) {
            s->containers_due = clock_steady() + 1;
            learn_containers(s);
        }
        AUTO_ROW row = {0};
        meter_phase phase = ended ? METER_ENDED : is_paused(s) ? METER_PAUSED : METER_RUNNING;
        if (energy_meter_step(&meter, phase, &row))
            samples_append(&writer, &row, NULL);
        activity_meter_step(&activity, phase == METER_PAUSED, ended);
    }
}

static _Noreturn void become_sampler(sampler *s, pid_t keeper) {
    static const int not_for_us[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
    if (fork() != 0 || !spawn_prepare_child(&(spawn_options){0}, s->keeper_fd))
        _exit(0);
    /* A scheduler signals every process of a job, and the trainer may work on for a while. */
    for (size_t i = 0; i < COUNT_OF(not_for_us); i++)
        signal(not_for_us[i], SIG_IGN);
    proc_set_name("runner-sampler");
    AUTO_MASKS masks = {0};
    placement_assign_mask(s->node, &masks);
    gpu_meter_open(&s->gpus, s->node->mask ? &masks : NULL);
    gpu_meter_add_root(&s->gpus, keeper);
    energy_sensors sensors = energy_sensors_find(&s->gpus.scope);
    record(s, &sensors);
    /* Exiting takes the driver a while, which the keeper need not wait for. */
    shutdown(s->keeper_fd, SHUT_RDWR);
    _exit(0);
}

/* Where the attempt has no GPU and the node no sensor, records why and says so. */
static bool settle_without_sampler(const sampler *s) {
    if (!str_equal(s->node->mask, ""))
        return false;
    energy_scope scope = gpu_meter_bare_scope();
    AUTO_SENSORS sensors = energy_sensors_find(&scope);
    if (energy_sensors_readable(&sensors))
        return false;
    AUTO_TRACE layout = energy_sensors_describe(&sensors);
    AUTO_SAMPLES_WRITER writer = {0};
    STR_COPY(layout.host, s->node->host);
    samples_create(&writer, s->path, &layout, NULL);
    return true;
}

static char *unused_path(const char *dir, const char *prefix, int64_t number) {
    for (;; number++) {
        AUTO_FREE char *path = str_format("%s/%s%" PRId64, dir, prefix, number);
        if (!file_exists(path))
            return TAKE(path);
    }
}

int sampler_start(const attempt_spec *spec, const char *run_dir, size_t index, int64_t m) {
    size_t per_node = spec->ranks_per_node / spec_ranks_per_keeper(spec);
    AUTO_FREE char *dir = store_node_dir(run_dir, spec->attempt, index);
    AUTO_FREE char *path = unused_path(dir, samples_prefix, m);
    AUTO_FREE char *activity_path = unused_path(dir, activity_prefix, m);
    sampler s = {.spec = spec,
                 .node = &spec->where.nodes[index / per_node],
                 .run_dir = run_dir,
                 .path = path,
                 .activity_path = activity_path,
                 .first_keeper = index,
                 .keeper_count = per_node};
    int ends[2];
    if (index % per_node != 0 || settle_without_sampler(&s) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    s.keeper_fd = ends[1];
    pid_t keeper = getpid();
    pid_t child = fork();
    if (child == 0)
        become_sampler(&s, keeper);
    close(ends[1]);
    if (child > 0)
        spawn_wait(child);
    return ends[0];
}

bool sampler_has_died(int fd) {
    char would_stay = 0;
    return poll(&(struct pollfd){fd, 0, 0}, 1, 0) > 0 &&
           recv(fd, &would_stay, 1, MSG_PEEK | MSG_DONTWAIT) == 1 && would_stay;
}

void sampler_finish(int *fd) {
    if (*fd < 0)
        return;
    char has_begun = 0;
    if (recv(*fd, &has_begun, 1, MSG_DONTWAIT) == 1 && shutdown(*fd, SHUT_WR) == 0)
        poll(&(struct pollfd){*fd, POLLIN, 0}, 1, clock_poll_timeout(last_reading_seconds));
    file_close(fd);
}
