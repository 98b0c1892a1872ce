#include "keeper/keeper.h"

#include "base/str.h"
#include "image/image.h"
#include "keeper/remote.h"
#include "keeper/sampler.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "run/run.h"
#include "store/store.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

/* What a trainer that ended by itself left running gets only this long. */
enum { LEFTOVER_GRACE = 3 };
/* A driver that crashes every sampler is not asked for ever. */
enum { MOST_SAMPLERS_REPLACED = 10 };
enum { IDLE_POLL_MS = 250, STOPPING_POLL_MS = 25, LAST_WORDS_SECONDS = 2 };

static void record_exit(keeper *k, size_t rank, const int *wait_status) {
    json_t *record = journal_record("exited");
    jsonx_set_int(record, "rank", (int64_t)rank);
    jsonx_set_real(record, "seconds", proc_ref_age(&k->report.ranks[rank].process));
    if (wait_status) {
        jsonx_set_int(record, "code", spawn_status(*wait_status));
        jsonx_set_int(record, "signal", WIFSIGNALED(*wait_status) ? WTERMSIG(*wait_status) : 0);
    }
    keeper_record(k, record, false, NULL);
}

/* Returns whether the keeper still has a child of any kind. */
static bool reap(keeper *k) {
    for (;;) {
        int status = 0;
        pid_t child = waitpid(-1, &status, WNOHANG);
        if (child <= 0)
            return child == 0;
        for (size_t i = 0; i < k->report.rank_count; i++)
            if (!k->report.ranks[i].exited && k->report.ranks[i].process.pid == child)
                record_exit(k, i, &status);
    }
}

/* An adopted trainer is no child, so only the fact of its end can be known. */
static void probe_adopted(keeper *k) {
    for (size_t i = 0; i < k->report.rank_count; i++)
        if (!k->report.ranks[i].exited && proc_probe(&k->report.ranks[i].process) == PROC_GONE)
            record_exit(k, i, NULL);
}

static void obey_stop(keeper *k, bool at_once) {
    if (!k->stopping)
        keeper_record(k, journal_record("ordered"), false, NULL);
    k->killing |= at_once;
    keeper_begin_stop(k, k->spec.grace);
}

static const char *newest_order(const strvec *orders, const char *kind) {
    for (size_t i = orders->count; i-- > 0;)
        if (str_starts_with(orders->items[i], kind))
            return orders->items[i];
    return NULL;
}

/* Any other file there, such as one that NFS or a backup leaves, is no order. */
static void take_orders(keeper *k, int signal_fd) {
    for (int number; (number = signals_next(signal_fd));)
        if (number == SIGNAL_TERMINATE || number == SIGNAL_KILL)
            obey_stop(k, number == SIGNAL_KILL);
    AUTO_STRVEC orders = {0};
    attempt_read_orders(k->options.run_dir, k->options.attempt, &orders);
    const char *newest_save = newest_order(&orders, ORDER_SAVE);
    const char *ping = newest_order(&orders, ORDER_PING);
    if (clock_steady() >= k->beat_due || (ping && !str_equal(ping, k->ping))) {
        STR_COPY(k->ping, ping);
        k->beat_due = clock_steady() + HEARTBEAT_SECONDS;
        owner_beat(k->options.run_dir);
    }
    if (keeper_collect_image(k))
        obey_stop(k, true);
    if (newest_save && !str_equal(newest_save, k->report.save_order))
        (k->spec.saves_process ? keeper_make_image : keeper_send_save)(k, newest_save);
    bool kill = strvec_contains(&orders, ORDER_KILL) || strvec_contains(&orders, ORDER_WRITTEN_OFF);
    if (kill || strvec_contains(&orders, ORDER_TERMINATE))
        obey_stop(k, kill);
}

typedef struct {
    bool all_exited;
    bool one_failed;
    bool all_succeeded;
} rank_tally;

static rank_tally tally_ranks(const node_report *report) {
    rank_tally tally = {.all_exited = true, .all_succeeded = true};
    for (size_t i = 0; i < report->rank_count; i++) {
        const rank_report *rank = &report->ranks[i];
        tally.all_exited &= rank->exited;
        tally.one_failed |= rank->exit_code.known && rank->exit_code.value != 0;
        tally.all_succeeded &= run_exit_is_success(rank->exit_code);
    }
    return tally;
}

/* The survivor of a wrapper that was told to stop may be the real trainer, with a save to make. */
static void stop_leftovers(keeper *k, const proc_list *members, rank_tally tally) {
    int64_t signal_number = k->report.rank_count ? k->report.ranks[0].exit_code.value - 128 : 0;
    bool was_told = signal_number == SIGTERM || signal_number == SIGINT;
    size_t first = str_equal(members->items[0].name, IMAGE_INIT_NAME) ? 1 : 0;
    if (tally.all_succeeded && first < members->count) {
        json_t *record = journal_record("leftover");
        jsonx_set_text(record, "name", members->items[first].name);
        keeper_record(k, record, false, NULL);
    }
    keeper_begin_stop(k, was_told ? k->spec.grace : fmin(k->spec.grace, LEFTOVER_GRACE));
}

/* Returns whether any of the trainer is left. */
static bool take_turn(keeper *k, int signal_fd) {
    keeper_tend_containers(k);
    take_orders(k, signal_fd);
    bool has_children = reap(k);
    if (k->options.adopt)
        probe_adopted(k);
    else if (!has_children && !keeper_tend_containers(k))
        return false;
    rank_tally tally = tally_ranks(&k->report);
    if (!tally.all_exited && !tally.one_failed && !k->stopping)
        return true;
    AUTO_PROC_LIST members = keeper_members(k);
    if (!members.count)
        return !tally.all_exited;
    if (!k->stopping && tally.all_exited)
        stop_leftovers(k, &members, tally);
    keeper_begin_stop(k, k->spec.grace);
    keeper_press(k, &members);
    return true;
}

/* The sampler is the one orphan that must not be adopted: it would count as part of the trainer. */
static void start_sampler(keeper *k) {
    family_adopt_orphans(false);
    k->sampler_fd = sampler_start(&k->spec, k->options.run_dir, k->options.node, k->report.keepers);
    family_adopt_orphans(true);
}

static void stand_by(keeper *k, int signal_fd) {
    for (int replaced = 0; take_turn(k, signal_fd);) {
        if (!k->stopping && replaced < MOST_SAMPLERS_REPLACED && sampler_has_died(k->sampler_fd)) {
            replaced++;
            file_close(&k->sampler_fd);
            start_sampler(k);
        }
        if (k->records.pending.length)
            journal_flush(&k->records, false, NULL);
        keeper_tend_ticket(k);
        keeper_tend_logs(k);
        struct pollfd signals = {signal_fd, POLLIN, 0};
        poll(&signals, 1, k->stopping ? STOPPING_POLL_MS : IDLE_POLL_MS);
    }
    keeper_end_containers(k);
    keeper_finish_images(k);
    sampler_finish(&k->sampler_fd);
    double patience = clock_steady() + LAST_WORDS_SECONDS;
    while (reap(k) && clock_steady() < patience)
        clock_sleep(0.001);
    keeper_leave_ticket(k);
    keeper_finish_logs(k);
    bool written = keeper_record(k, journal_record("done"), true, NULL);
    while (!written && !(written = keeper_flush(k, true, NULL)) && clock_steady() < patience)
        clock_sleep(0.1);
}

/* Sets *claimed unless another keeper has the node. */
static bool claim_node(keeper *k, bool *claimed, errinfo *err) {
    node_report_refresh(&k->report, k->dir);
    if (k->report.in_doubt)
        return error_fail(err, "cannot read the records in %s", k->dir);
    if (k->options.adopt ? k->report.done || proc_probe(&k->report.keeper) != PROC_GONE
                         : k->report.keepers > 0)
        return true;
    AUTO_FREE char *path = owner_journal_path(k->dir, "keeper", k->report.keepers + 1);
    if (!disk_make_dirs(k->dir, DISK_PRIVATE_DIR, err))
        return false;
    if (!journal_create(&k->records, path, err))
        return file_exists(path);
    /* A keeper that was only slow checks for a successor before it lets its ranks run. So either
     * they are seen here, or they never run. */
    do
        node_report_refresh(&k->report, k->dir);
    while (k->report.in_doubt && keeper_outwait(k));
    proc_ref self = proc_self();
    json_t *record = journal_record("keeper");
    jsonx_set(record, "process", proc_ref_to_json(&self));
    keeper_record(k, record, false, NULL);
    *claimed = true;
    return true;
}

static void keeper_free(keeper *k) {
    keeper_leave_ticket(k);
    spec_free(&k->spec);
    journal_close(&k->records);
    containers_free(&k->containers);
    proc_list_free(&k->helpers);
    proc_list_free(&k->signalled);
    growth_free(&k->growth);
    free(k->report.ranks);
    free(k->dir);
}

static int answer_launcher(const keeper *k, int signal_fd) {
    int status = k->report.rank_count ? (int)k->report.ranks[0].exit_code.value : EXIT_FAILURE;
    if (status != 0 || k->stopping)
        keeper_await_dismissal(k->options.run_dir, &k->spec, signal_fd);
    return status;
}

bool keeper_run(const keeper_options *options, int *status, errinfo *err) {
    /* TERM, INT and HUP are caught to be ignored: a scheduler or a shutdown sends them to every
     * process, and the keeper must outlast the trainer. */
    const int caught[] = {SIGCHLD, SIGNAL_WAKE, SIGNAL_TERMINATE, SIGNAL_KILL, SIGTERM, SIGINT,
                          SIGHUP,  SIGUSR1,     SIGUSR2,          SIGPIPE,     SIGXFSZ, 0};
    AUTO_CLOSE int signal_fd = signals_catch(caught);
    AUTO(keeper_free) keeper k = {.options = *options, .marks = -1};
    k.dir = store_node_dir(options->run_dir, options->attempt, options->node);
    bool claimed = false;
    if (!run_read_spec(options->run_dir, options->attempt, &k.spec, err) ||
        !store_guard_home_of(options->run_dir, err))
        return false;
    if (options->node * spec_ranks_per_keeper(&k.spec) >=
        k.spec.where.node_count * k.spec.ranks_per_node)
        return error_fail(err, "the attempt has no node %zu", options->node);
    if (!claim_node(&k, &claimed, err))
        return false;
    if (!claimed)
        return true;
    bool is_mpi = k.spec.launcher == LAUNCHER_MPI;
    if (is_mpi || options->node > 0)
        keeper_load_environment(options->run_dir, options->attempt);
    start_sampler(&k);
    /* trainer.setup ran before the launcher, and what it left has just been loaded. */
    if (is_mpi) {
        mem_release(&k.spec.setup);
        strvec_free(&k.spec.env);
    }
    keeper_find_ticket(&k);
    keeper_begin_logs(&k);
    errinfo refusal;
    if (!options->adopt && !keeper_start_ranks(&k, &refusal)) {
        json_t *record = journal_record("refused");
        jsonx_set_text(record, "text", refusal.text);
        keeper_record(&k, record, false, NULL);
    }
    stand_by(&k, signal_fd);
    *status = is_mpi ? answer_launcher(&k, signal_fd) : EXIT_SUCCESS;
    return true;
}
