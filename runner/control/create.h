/* From settings to a run: check everything that can be checked, then create its folder. */
#pragma once

#include "control/code.h"
#include "launch/spec.h"
#include "reserve/reserve.h"
#include "run/run.h"

/* What a run would be if it started now. */
typedef struct {
    char *id;
    reserve_answer gpus;
    attempt_spec spec;
    char *script;  /* the batch script, or NULL */
    run_code code; /* only after run_preview_code */
} run_preview;

void run_preview_free(run_preview *preview);
/* Writes nothing. A wrong setting or a missing program is ERROR_USAGE. With `before_build`, a
 * program that trainer.build may yet make is not looked for. */
bool run_check(const settings *s, bool before_build, run_preview *preview, strvec *warnings,
               errinfo *err);
/* The same for a run whose id is settled; NULL for the next of its name. */
bool run_check_as(const char *id, const settings *s, bool before_build, run_preview *preview,
                  strvec *warnings, errinfo *err);
/* Adds the code that the run would keep. Writes nothing. */
bool run_preview_code(const settings *s, run_preview *preview, errinfo *err);
/* The same checks as run_check, but for GPUs, before an ended run is resumed with these settings.
 */
bool run_check_again(const run *r, const settings *s, strvec *warnings, errinfo *err);
/* A store_id_filter over settings as written: whether that id's own model folder exists. */
bool run_id_has_models(const void *written, const char *id);
/* Runs trainer.build, if set, with its output on stderr; not for code that was kept earlier. */
bool run_build(const settings *s, errinfo *err);
/* Two steps of run_create, for a run that arrives from another host. The first lists the earlier
 * runs if that has not been done; the second sets what every manifest has. */
void run_ensure_index(void);
void run_describe(const settings *s, const char *id, json_t *manifest);
/* Creates a queued run, with its code kept, and returns its id; control_supervise starts it. The
 * members of `extra`, which may be NULL, are added to the manifest. On failure no run is left. */
char *run_create(const settings *given, const run_preview *preview, const json_t *extra,
                 errinfo *err);
