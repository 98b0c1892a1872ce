/* What a keeper notes of its node: its journal, and which children are its own. */
#include "keeper/keeper.h"

bool keeper_record(keeper *k, json_t *record, bool sync, errinfo *err) {
    node_report_apply(&k->report, record);
    bool written = journal_append(&k->records, record, sync, err);
    json_decref(record);
    return written;
}

void keeper_add_helper(keeper *k, pid_t child) {
    proc_info info;
    if (proc_inspect(child, &info))
        *ARRAY_ADD(k->helpers.items, k->helpers.count) = info;
}
