/* The settings for a new run like an earlier one. */
#pragma once

#include "run/run.h"

typedef struct {
    const strvec *assignments; /* KEY=VALUE */
    const strvec *command;     /* if not empty, replaces trainer.command */
    bool new_code;
    bool dry_run;
} rerun_changes;

/* The run's settings with what `resume` changed, but not what recoveries did. Unless it is a dry
 * run, this makes the project's folder anew if only that is gone. */
settings *rerun_settings(const run *r, const rerun_changes *changes, strvec *warnings,
                         errinfo *err);
/* The commit that the code in those settings came from, as provenance_git gives it; NULL if that is
 * not the run's. */
json_t *rerun_git(const run *r, const settings *s);
