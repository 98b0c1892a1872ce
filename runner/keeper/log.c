/* How the ranks' output gets to their logs: straight on a local disk, else through os/spool.h. */
#include "keeper/keeper.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/volume.h"
#include "store/store.h"

#include <fcntl.h>

char *keeper_log_path(const keeper *k, size_t local_rank) {
    const keeper_options *at = &k->options;
    size_t rank = at->node * spec_ranks_per_keeper(&k->spec) + local_rank;
    return store_log_path(at->run_dir, at->attempt, at->node, rank);
}

static int open_log(keeper *k, const char *path, errinfo *err) {
    int log = disk_open(path, O_WRONLY | O_CREAT | O_APPEND, DISK_PRIVATE, err);
    if (log < 0 || volume_is_local(store_volume()))
        return log;
    file_close(&log);
    spool opened;
    int writer = spool_open(&opened, path, err);
    if (writer >= 0)
        *ARRAY_ADD(k->spools, k->spool_count) = opened;
    return writer;
}

int keeper_open_log(keeper *k, const char *path, errinfo *err) {
    int log = open_log(k, path, err);
    while (log < 0 && keeper_outwait(k))
        log = open_log(k, path, err);
    return log;
}

void keeper_begin_logs(keeper *k) {
    if (volume_is_local(store_volume()))
        return;
    keeper_open_observed(k);
    for (size_t i = 0; i < k->report.rank_count; i++) {
        const proc_ref *rank = &k->report.ranks[i].process;
        AUTO_FREE char *path = keeper_log_path(k, i);
        spool found;
        if (proc_probe(rank) == PROC_ALIVE && spool_adopt(&found, path, rank->pid))
            *ARRAY_ADD(k->spools, k->spool_count) = found;
        free(keeper_observe_rank(k, path));
    }
}

void keeper_tend_logs(keeper *k) {
    for (size_t i = 0; i < k->spool_count; i++)
        spool_tend(&k->spools[i]);
    keeper_copy_observed(k);
}

void keeper_finish_logs(keeper *k) {
    for (size_t i = 0; i < k->spool_count; i++)
        spool_finish(&k->spools[i]);
    mem_release(&k->spools);
    k->spool_count = 0;
    keeper_finish_observed(k);
}
