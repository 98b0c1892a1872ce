/* Where a run's checkpoints are expected, and what a path says in that light. */
#pragma once

#include "checkpoint/recognise.h"
#include "config/settings.h"

typedef struct {
    char *dir;           /* checkpoint.dir, as it is written */
    char *real_dir;      /* the same with its links resolved, as the observer has it */
    char *project;       /* trainer.dir, likewise */
    char *home;          /* runner's own folder, likewise */
    const char *pattern; /* borrowed from the settings; or NULL */
    const char *run_id;  /* borrowed; NULL for a run that is only being checked */
    bool is_dedicated;   /* checkpoint.dir does not hold the project as well */
    bool is_own;         /* it is named after the run */
} catalog_scope;

#define AUTO_SCOPE AUTO(scope_free) catalog_scope

catalog_scope scope_of(const settings *resolved, const char *run_id);
void scope_free(catalog_scope *scope);

/* From the observer's spelling of a path to the catalogue's, and back. For the caller to free. */
NEVER_NULL char *scope_spelled(const catalog_scope *scope, const char *real);
NEVER_NULL char *scope_real(const catalog_scope *scope, const char *path);
/* Borrows from both. */
checkpoint_site scope_site(const catalog_scope *scope, const char *path, bool written);
/* Searches checkpoint.dir, without other runs' folders and those in `skipped`, which may be NULL.
 */
bool scope_scan(const catalog_scope *scope, const strvec *skipped, checkpoint_listing *listing,
                errinfo *err);
