/* What a checkpoint folder holds before a run uses it. */
#pragma once

#include "checkpoint/scan.h"
#include "config/settings.h"

/* Scans checkpoint.dir by checkpoint.pattern, leaving out the folders of runs other than `run_id`,
 * which may be NULL. */
bool ckpt_scan_folder(const settings *resolved, const char *run_id, checkpoint_listing *listing,
                      errinfo *err);
/* Says that `count` checkpoints are in the way, and what can be done. Returns false. */
bool ckpt_refuse_existing(const char *dir, size_t count, const char *newest, errinfo *err);
/* For a new run: fails if there are checkpoints and checkpoint.existing is `fail`. Where it is
 * `resume`, *resume_from gets the path of the newest that is not plainly broken, else NULL. */
bool ckpt_check_existing(const settings *resolved, char **resume_from, errinfo *err);
