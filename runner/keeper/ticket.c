/* A keeper's share in the run's GPU ticket, which must stay in place without a supervisor too. */
#include "keeper/keeper.h"
#include "os/file.h"
#include "queue/mark.h"
#include "run/run.h"

int keeper_mark_gpus(const keeper *k) {
    const placement_node *node = &k->spec.where.nodes[0];
    AUTO_STRVEC uuids = {0};
    for (size_t i = 0; k->ticket_name && i < node->gpu_count; i++)
        strvec_add(&uuids, node->gpus[i].uuid);
    return uuids.count ? queue_mark(k->ticket_name, &uuids) : -1;
}

void keeper_find_ticket(keeper *k) {
    if (k->options.node != 0)
        return;
    k->ticket_name = attempt_read_ticket(k->options.run_dir, k->options.attempt);
    k->marks = keeper_mark_gpus(k);
}

void keeper_tend_ticket(keeper *k) {
    AUTO(ticket_free) ticket found = {0};
    if (k->ticket)
        queue_keep(k->ticket);
    else if (k->ticket_name)
        k->ticket = queue_adopt(k->ticket_name, &found);
}

void keeper_leave_ticket(keeper *k) {
    file_close(&k->marks);
    queue_let_go(&k->ticket);
    mem_release(&k->ticket_name);
}

bool keeper_may_thaw(const keeper *k) {
    AUTO_RUN r = {0};
    return !k->ticket_name ||
           (run_open_dir(&r, k->options.run_dir, NULL) && r.state.status != RUN_PAUSED);
}
