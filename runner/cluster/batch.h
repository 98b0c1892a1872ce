/* From a run's settings to its batch script. */
#pragma once

#include "config/settings.h"
#include "launch/placement.h"
#include "sched/sched.h"

bool batch_is_wanted(const settings *s);
/* The GPUs per node that a job asks for; unknown for `all`. */
opt_int batch_gpu_count(const settings *s);
int64_t batch_node_count(const settings *s);
/* How long before the end of a job of that length it is time to save. */
double batch_margin(const settings *s, opt_real walltime);

/* The scheduler that the settings name, if it is installed. */
const sched_ops *batch_scheduler(const settings *s, errinfo *err);
bool batch_write_script(const settings *resolved, const sched_ops *ops, const char *run_dir,
                        const char *tag, sched_script *script, errinfo *err);

/* What a job would get. Its hosts are not known yet, and their masks are the scheduler's. */
bool batch_preview_placement(const settings *s, placement *where, errinfo *err);
/* The first job's script, for the caller to free. It needs the scheduler only to tell the two
 * kinds of PBS apart. */
char *batch_preview_script(const settings *written, const settings *resolved, const char *run_id,
                           strvec *warnings, errinfo *err);
