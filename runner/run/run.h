/* One run, read from its folder. Reading never writes. */
#pragma once

#include "config/settings.h"
#include "launch/spec.h"
#include "run/state.h"
#include "store/owner.h"

typedef struct {
    char *id;
    char *dir;
    /* name, created, host, creator, config, git, programs, settings; a sweep's trial has sweep */
    json_t *manifest;
    run_state state;
    owner_cursor cursor;
} run;

/* The "kind" in the manifest of a folder that holds a sweep instead of attempts. */
#define RUN_KIND_SWEEP "sweep"

#define AUTO_RUN AUTO(run_close) run

bool run_open(run *r, const char *id, errinfo *err);
bool run_open_dir(run *r, const char *dir, errinfo *err);
bool run_is_sweep(const run *r);
/* Applies the events written since it was last read. False, with errno set, if some cannot be read.
 */
bool run_refresh(run *r);
void run_close(run *r);

/* Refreshes the run and tells whether its latest owner still acts; GONE if that one has let go or
 * there was none, ELSEWHERE also if its events cannot be read. `number` and `process` may be NULL.
 */
proc_life run_owner_life(run *r, int64_t *number, proc_ref *process);

/* Applies KEY=VALUE words. */
bool run_assign_all(settings *s, const strvec *assignments, settings_override layer, errinfo *err);
/* As written, with what `resume` and recoveries changed since. */
settings *run_settings(const run *r, errinfo *err);
/* Resolved as for the latest attempt, or for a first one on one GPU. */
settings *run_resolved_settings(const run *r, errinfo *err);
/* What the placeholders stand for in one attempt of a run. `config_path` gets a string to free. */
settings_context run_context(const char *id, const char *dir, int64_t attempt, int64_t gpu_count,
                             char **config_path);
/* Adds the checkpoint to continue from, or NULL, and those of run.after. All are borrowed. */
void run_context_add_given(settings_context *context, const run *r, const char *checkpoint);
/* Where a path key of settings as written would point in a run of that id; NULL if nowhere. */
char *run_foresee_path(const settings *written, const char *id, const char *key);
/* Appends this program, one of its hidden commands and the run's folder. */
void run_add_command(strvec *argv, const char *command, const char *run_dir);
bool run_read_spec(const char *run_dir, int64_t attempt, attempt_spec *spec, errinfo *err);
/* Appends the paths of an attempt's logs, by rank. They need not exist yet. */
void run_list_logs(const run *r, int64_t attempt, strvec *paths);
