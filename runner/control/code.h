/* A run's code: the snapshot that its settings name.
 *
 * runner sets code.snapshot when a run is made and when it is resumed, so trials and reruns inherit
 * it like any setting. The value is DIGEST, or DIGEST:N where the project's root is N folders above
 * trainer.dir. */
#pragma once

#include "run/run.h"
#include "snapshot/mirror.h"

#define CODE_KEY "code.snapshot"

/* Paths are canonical. */
typedef struct {
    char *root, *work;
    char *digest; /* NULL if no code is kept */
    snapshot files;
    select_report report; /* only of one that was just looked at */
} run_code;

#define AUTO_RUN_CODE AUTO(run_code_free) run_code

void run_code_free(run_code *code);
/* The value of code.snapshot for it. */
NEVER_NULL char *run_code_setting(const run_code *code);

/* What settings name, for an attempt in that trainer.dir. It is no error if they name none. */
bool code_load(const settings *s, const char *dir, run_code *code, errinfo *err);
/* Whether that snapshot has the file at an absolute path, which may be gone from the project. */
bool code_has_file(const settings *s, const char *dir, const char *path);
/* What a snapshot taken now would be. Writes nothing. */
bool code_survey(const settings *s, const attempt_spec *spec, run_code *code, errinfo *err);
/* Takes one, and holds it for the run in `run_dir`; see snapshot_store. */
bool code_take(const settings *s, const attempt_spec *spec, const char *run_dir, run_code *code,
               errinfo *err);
/* For a new run: holds the snapshot that the settings name, or takes one and names it there. */
bool code_keep(settings *s, const attempt_spec *spec, const char *run_dir, strvec *warnings,
               errinfo *err);
/* For `resume`: adds code.snapshot to its KEY=VALUE words if the project's code is no longer the
 * run's, and appends the files that differ. `s` has those words applied. Code that was sent from
 * another machine (remote.source) is kept. */
bool code_renew(const run *r, const settings *s, strvec *assignments, strvec *changed,
                strvec *warnings, errinfo *err);
/* Whether the run would go on from a process image, whose code cannot be renewed. */
bool code_is_in_image(const run *r);
/* Of a spec, the parts that the functions above use, from settings as written; also a sweep's. */
void code_foresee_spec(const settings *s, const char *id, attempt_spec *spec);
/* Appends the canonical paths of the files and folders that a command names. */
void code_list_named(const strvec *argv, const char *dir, strvec *paths);
/* "a.py, b.py and 3 more". */
NEVER_NULL char *code_name_files(const strvec *paths);

/* A run has at most one mirror, recorded in its folder from before it is laid out until it has
 * been handed back, so that whoever comes after a kill can finish that. */

bool code_has_mirror(const char *run_dir);
bool code_record_mirror(const char *run_dir, const mirror *m, errinfo *err);
bool code_read_mirror(const char *run_dir, mirror *m, errinfo *err);
/* Removes the folder that trainer.workspace = own gave a run, as far as it is empty. */
void code_remove_own_folder(const settings *resolved, const char *id);
/* Does nothing if there is none. `sync` is the one that watched over it, or NULL. */
bool code_hand_back(const char *run_dir, mirror_sync *sync, strvec *warnings, errinfo *err);
