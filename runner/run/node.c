#include "run/node.h"

#include "base/str.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "store/owner.h"
#include "store/store.h"

#include <math.h>
#include <signal.h>
#include <string.h>

/* Seconds. Less may be the time that it takes to start all ranks. */
enum { LEAST_CLOCK_STEP = 5 };

static void note_ranks(node_report *node, const json_t *ranks) {
    for (size_t i = node->rank_count; i < json_array_size(ranks); i++)
        ARRAY_ADD(node->ranks, node->rank_count)->process =
            proc_ref_from_json(json_array_get(ranks, i));
}

static void note_exit(node_report *node, const json_t *record) {
    uint64_t index = (uint64_t)jsonx_get_int(record, "rank").value;
    if (index >= node->rank_count || node->ranks[index].exited)
        return;
    rank_report *rank = &node->ranks[index];
    rank->exited = true;
    rank->time = jsonx_get_real(record, "t").value;
    rank->seconds = jsonx_get_real(record, "seconds");
    rank->exit_code = jsonx_get_int(record, "code");
    rank->signal = (int)jsonx_get_int(record, "signal").value;
}

void node_report_apply(void *report, const json_t *record) {
    node_report *node = report;
    const char *kind = jsonx_word(record, "e");
    if (str_equal(kind, "keeper")) {
        node->keeper = proc_ref_from_json(json_object_get(record, "process"));
    } else if (str_equal(kind, "started")) {
        node->started = jsonx_get_real(record, "t").value;
        note_ranks(node, json_object_get(record, "ranks"));
    } else if (str_equal(kind, "signalled")) {
        STR_COPY(node->save_order, jsonx_word(record, "order"));
        AUTO_FREE char *text = jsonx_dup_text(record, "text");
        STR_COPY(node->save_text, text);
        AUTO_FREE char *doubt = jsonx_dup_text(record, "doubt");
        STR_COPY(node->save_doubt, doubt);
        node->save_reached = jsonx_get_int(record, "reached").value;
    } else if (str_equal(kind, "exited")) {
        note_exit(node, record);
    } else if (str_equal(kind, "leftover")) {
        STR_COPY(node->leftover, jsonx_word(record, "name"));
    } else if (str_equal(kind, "refused")) {
        STR_COPY(node->refusal, jsonx_word(record, "text"));
    } else if (str_equal(kind, "ordered")) {
        node->ordered = true;
    } else if (str_equal(kind, "done")) {
        node->done = true;
    }
}

void node_report_refresh(node_report *node, const char *node_dir) {
    for (;;) {
        AUTO_FREE char *current = owner_journal_path(node_dir, "keeper", node->keepers);
        AUTO_FREE char *next = owner_journal_path(node_dir, "keeper", node->keepers + 1);
        bool superseded = file_exists(next);
        bool is_sure = superseded || errno == ENOENT || errno == ENOTDIR;
        bool is_read =
            !node->keepers || journal_read(current, &node->offset, node_report_apply, node);
        node->in_doubt = !is_sure || !is_read;
        if (!superseded || !is_read)
            return;
        node->keepers++;
        node->offset = 0;
    }
}

static char *orders_dir(const char *run_dir, int64_t attempt) {
    AUTO_FREE char *dir = store_attempt_dir(run_dir, attempt);
    return path_join(dir, "orders");
}

static void weigh_absence(node_report *node, const char *run_dir, int64_t attempt) {
    if (owner_probe(run_dir, &node->keeper) != PROC_ELSEWHERE)
        return;
    AUTO_FREE char *orders = orders_dir(run_dir, attempt);
    AUTO_FREE char *mark = path_join(orders, ORDER_WRITTEN_OFF);
    if (file_exists(mark))
        node_report_abandon(node);
    else
        node->in_doubt = proc_probe(&node->keeper) == PROC_GONE;
}

void attempt_report_refresh(attempt_report *report, const char *run_dir,
                            const run_attempt *attempt) {
    while (report->node_count < attempt->where.node_count * attempt_keepers_per_node(attempt))
        (void)ARRAY_ADD(report->nodes, report->node_count);
    for (size_t i = 0; i < report->node_count; i++) {
        AUTO_FREE char *dir = store_node_dir(run_dir, attempt->number, i);
        node_report_refresh(&report->nodes[i], dir);
        if (!report->nodes[i].done && !report->nodes[i].in_doubt)
            weigh_absence(&report->nodes[i], run_dir, attempt->number);
    }
}

void node_report_abandon(node_report *node) {
    node->done = true;
    for (size_t i = 0; i < node->rank_count; i++)
        node->ranks[i].exited = true;
}

void attempt_report_free(attempt_report *report) {
    for (size_t i = 0; i < report->node_count; i++)
        free(report->nodes[i].ranks);
    free(report->nodes);
    *report = (attempt_report){0};
}

static proc_life livelier(proc_life a, proc_life b) {
    return a == PROC_ALIVE || b == PROC_GONE ? a : b;
}

proc_life node_life(const node_report *node) {
    if (node->done)
        return PROC_GONE;
    proc_life life =
        livelier(proc_probe(&node->keeper), node->in_doubt ? PROC_ELSEWHERE : PROC_GONE);
    for (size_t i = 0; i < node->rank_count && life != PROC_ALIVE; i++)
        if (!node->ranks[i].exited)
            life = livelier(life, proc_probe(&node->ranks[i].process));
    return life;
}

proc_life attempt_life(const attempt_report *report) {
    proc_life life = PROC_GONE;
    for (size_t i = 0; i < report->node_count; i++)
        life = livelier(life, node_life(&report->nodes[i]));
    return life;
}

static int gravity(const rank_report *rank) {
    return !rank->exit_code.known ? 1 : rank->exit_code.value != 0 ? 2 : 0;
}

const rank_report *attempt_verdict(const attempt_report *report, rank_position *position) {
    const rank_report *verdict = NULL;
    for (size_t n = 0; n < report->node_count; n++) {
        for (size_t r = 0; r < report->nodes[n].rank_count; r++) {
            const rank_report *rank = &report->nodes[n].ranks[r];
            if (verdict && gravity(rank) <= gravity(verdict) &&
                !(gravity(rank) == 2 && rank->time < verdict->time))
                continue;
            verdict = rank;
            if (position)
                *position = (rank_position){n, r};
        }
    }
    return verdict;
}

double attempt_clock_step(const attempt_report *report) {
    if (!report->node_count || !report->nodes[0].rank_count)
        return 0;
    const rank_report *rank = &report->nodes[0].ranks[0];
    double began = report->nodes[0].started;
    if (rank->seconds.known)
        began = rank->time - rank->seconds.value;
    else if (!rank->exited && proc_probe(&rank->process) == PROC_ALIVE)
        began = clock_now() - proc_ref_age(&rank->process);
    double step = began - report->nodes[0].started;
    return fabs(step) < LEAST_CLOCK_STEP ? 0 : step;
}

static char *ticket_path(const char *run_dir, int64_t attempt) {
    AUTO_FREE char *dir = store_attempt_dir(run_dir, attempt);
    return path_join(dir, "ticket");
}

bool attempt_store_ticket(const char *run_dir, int64_t attempt, const char *name, errinfo *err) {
    AUTO_FREE char *path = ticket_path(run_dir, attempt);
    return !name || disk_write_file(path, name, strlen(name), DISK_PRIVATE, DISK_CACHED, err);
}

char *attempt_read_ticket(const char *run_dir, int64_t attempt) {
    AUTO_FREE char *path = ticket_path(run_dir, attempt);
    return file_read_word(path);
}

void attempt_read_orders(const char *run_dir, int64_t attempt, strvec *orders) {
    AUTO_FREE char *dir = orders_dir(run_dir, attempt);
    file_list(dir, orders, NULL);
    strvec_sort_natural(orders);
}

/* A ping must not take the place of a save that is still to be carried out. */
static void remove_superseded(const char *dir, const char *newest) {
    const char *kind = str_starts_with(newest, ORDER_PING) ? ORDER_PING : ORDER_SAVE;
    AUTO_STRVEC orders = {0};
    file_list(dir, &orders, NULL);
    for (size_t i = 0; i < orders.count; i++) {
        AUTO_FREE char *path = path_join(dir, orders.items[i]);
        if (str_starts_with(orders.items[i], kind) && !str_equal(orders.items[i], newest))
            disk_remove(path, NULL);
    }
}

void attempt_signal_keepers(const attempt_report *report, const char *order) {
    int number = str_equal(order, ORDER_TERMINATE) ? SIGNAL_TERMINATE
                 : str_equal(order, ORDER_KILL)    ? SIGNAL_KILL
                                                   : SIGNAL_WAKE;
    for (size_t i = 0; i < report->node_count; i++)
        proc_signal(&report->nodes[i].keeper, number);
}

bool attempt_order(const attempt_report *report, const char *run_dir, int64_t attempt,
                   const char *order, errinfo *err) {
    AUTO_FREE char *dir = orders_dir(run_dir, attempt);
    AUTO_FREE char *path = path_join(dir, order);
    bool written = disk_make_dirs(dir, DISK_PRIVATE_DIR, err) && disk_touch(path, err);
    remove_superseded(dir, order);
    attempt_signal_keepers(report, order);
    return written;
}
