/* How a keeper finds, signals and at last kills the trainer's processes. */
#include "keeper/keeper.h"
#include "os/clock.h"
#include "os/targets.h"

#include <signal.h>
#include <unistd.h>

enum { LINGER_SECONDS = 3 };

static bool is_listed(const proc_list *list, const proc_info *process) {
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].pid == process->pid && list->items[i].start == process->start)
            return true;
    return false;
}

static bool is_rank(const keeper *k, const proc_info *process) {
    for (size_t i = 0; i < k->report.rank_count; i++) {
        const proc_ref *rank = &k->report.ranks[i].process;
        if (!k->report.ranks[i].exited &&
            ((rank->pid == process->pid && rank->start == process->start) ||
             containers_stand_for(&k->containers, process, rank)))
            return true;
    }
    return false;
}

static bool founds_the_trainer(const void *context, const proc_info *process) {
    const keeper *k = context;
    if (!k->options.adopt)
        return process->parent == getpid() && !is_listed(&k->helpers, process) &&
               process->pid != k->growth.looking.pid;
    AUTO_FREE char *mark = str_format(KEEPER_MARK "=%s", k->dir);
    return is_rank(k, process) || is_listed(&k->signalled, process) ||
           proc_has_variable(process->pid, mark);
}

proc_list keeper_members(const keeper *k) {
    return containers_collect_family(&k->containers, founds_the_trainer, k);
}

static int64_t signal_all(const keeper *k, const proc_list *list, int signal_number) {
    int64_t reached = 0;
    for (size_t i = 0; i < list->count; i++)
        reached += keeper_signal(k, &list->items[i], signal_number);
    return reached;
}

void keeper_send_save(keeper *k, const char *order) {
    AUTO_PROC_LIST members = keeper_members(k);
    AUTO_PROC_LIST targets = {0};
    for (size_t i = 0; i < members.count && !k->stopping; i++)
        if (is_rank(k, &members.items[i]))
            targets_for_save(&members, &members.items[i], k->spec.checkpoint_signal, &targets);
    json_t *record = journal_record("signalled");
    jsonx_set_text(record, "order", order);
    jsonx_set_int(record, "reached", signal_all(k, &targets, k->spec.checkpoint_signal));
    keeper_record(k, record, false, NULL);
}

void keeper_begin_stop(keeper *k, double grace) {
    if (!k->stopping)
        k->deadline = clock_steady() + grace;
    k->stopping = true;
}

static bool has_parent_among(const proc_list *members, const proc_info *process) {
    for (size_t i = 0; i < members->count; i++)
        if (members->items[i].pid == process->parent)
            return true;
    return false;
}

/* A frozen process hears nothing. One that would only have died of the signal need not wait for
 * its GPUs to do so. */
static void reach_the_frozen(const keeper *k, const proc_list *members) {
    AUTO_PROC_LIST frozen = {0};
    AUTO_PROC_LIST doomed = {0};
    for (const proc_info *p = members->items; p < members->items + members->count; p++) {
        if (p->state != 'T')
            continue;
        *ARRAY_ADD(frozen.items, frozen.count) = *p;
        if (is_listed(&k->signalled, p) && targets_dies_of(p, k->spec.stop_signal))
            *ARRAY_ADD(doomed.items, doomed.count) = *p;
    }
    if (frozen.count && keeper_may_thaw(k))
        signal_all(k, &frozen, SIGCONT);
    else
        signal_all(k, &doomed, SIGKILL);
}

/* The ranks come first. Once all that were signalled have gone, it is the turn of whatever they
 * left: a wrapper that did not end with its trainer, or a daemon. */
static void signal_next_round(keeper *k, const proc_list *members) {
    bool ranks_live = false;
    for (size_t i = 0; i < members->count; i++) {
        if (is_listed(&k->signalled, &members->items[i])) {
            k->last_seen = clock_steady();
            return;
        }
        ranks_live |= is_rank(k, &members->items[i]);
    }
    if (clock_steady() < k->last_seen + k->linger)
        return;
    proc_list_free(&k->signalled);
    int sparing_for = k->has_signalled ? 0 : k->spec.stop_signal;
    bool spared = false;
    for (size_t i = 0; i < members->count; i++) {
        const proc_info *member = &members->items[i];
        if (ranks_live ? is_rank(k, member) : !has_parent_among(members, member))
            spared |= targets_for_stop(members, member, sparing_for, &k->signalled);
    }
    /* A container's client has its last output to pass on, and its exit status. */
    k->linger = (spared || k->containers.count) && sparing_for ? LINGER_SECONDS : 0;
    k->has_signalled = true;
    k->last_seen = clock_steady();
    signal_all(k, &k->signalled, k->spec.stop_signal);
    reach_the_frozen(k, members);
}

void keeper_press(keeper *k, const proc_list *members) {
    if (!k->killing)
        signal_next_round(k, members);
    if (!k->killing && clock_steady() >= k->deadline)
        k->killing = !growth_continues(&k->growth, k->spec.checkpoint_dir);
    if (k->killing)
        signal_all(k, members, SIGKILL);
}
