/* Whether the folders that a run needs, its checkpoints' and its project's, are on the volumes that
 * its events name. Reads only, but for the probe of os/volume.h.
 *
 * Hosts mount one folder in different ways, and disks are moved. So a volume that is not mounted is
 * no outage if the latest checkpoint is there all the same; nor, if another host recorded it,
 * unless that checkpoint's folder is missing or empty. */
#pragma once

#include "os/worker.h"
#include "run/run.h"

/* Fails, with the reason, while one is away. It can hang, as a file server can. With `renew`, no
 * cache answers for the server, and listings are fresh afterwards. `moved`, which may be NULL, gets
 * each folder that is on another volume now as a key, with that volume. */
bool run_volumes_check(const run *r, bool renew, json_t *moved, errinfo *why);
/* Whether one of them is on a file server that leaves that check unanswered. It does not hang. */
bool run_volumes_hang(const run *r);
#define RUN_VOLUMES_SILENT "the file server of its checkpoints or its project does not answer"

/* Does a task on those folders, and returns its result. If any was away meanwhile, or a call failed
 * by an outage, that is not to be trusted: it then has the reason as "away", and has "answers" if
 * the folders answer again. */
json_t *run_volumes_visit(const run *r, worker_task task, void *context);
