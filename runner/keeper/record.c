/* What a keeper notes of its node: its journal, and which children are its own. */
#include "keeper/keeper.h"
#include "os/clock.h"
#include "os/outage.h"

bool keeper_record(keeper *k, json_t *record, bool sync, errinfo *err) {
    node_report_apply(&k->report, record);
    bool written = journal_append(&k->records, record, sync, err);
    json_decref(record);
    return written;
}

bool keeper_outwait(keeper *k) {
    if (!outage_is_cause(errno))
        return false;
    keeper_tend_ticket(k);
    clock_sleep(0.2);
    return true;
}

bool keeper_flush(keeper *k, bool sync, errinfo *err) {
    while (!journal_flush(&k->records, sync, err))
        if (!keeper_outwait(k))
            return false;
    return true;
}

void keeper_add_helper(keeper *k, pid_t child) {
    proc_info info;
    if (proc_inspect(child, &info))
        *ARRAY_ADD(k->helpers.items, k->helpers.count) = info;
}
