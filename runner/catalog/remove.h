/* Removing what a run's catalogue lists. Nothing goes unless catalog_may_change says so and it is
 * still the very version that was recorded. */
#pragma once

#include "catalog/catalog.h"

/* Asks the disk too. */
bool catalog_is_removable(const catalog *c, const catalog_entry *entry);
bool catalog_remove_file(const catalog *c, const catalog_entry *entry, errinfo *err);
bool catalog_remove_copy(const catalog *c, const catalog_entry *entry, errinfo *err);
/* Removes what copying and compressing left when they were cut short. None may be under way. */
void catalog_remove_drafts(const catalog *c);

typedef struct {
    char *path;
    int64_t bytes;
} removed_file;

/* {0} is empty. */
typedef struct {
    removed_file *files;
    size_t count;
    strvec spared; /* sentences about the checkpoints that stay */
} removal;

#define AUTO_REMOVAL AUTO(removal_free) removal

void removal_add(removal *list, const char *path, int64_t bytes);
void removal_free(removal *list);

/* For an ended run: removes its own checkpoints and runner's copies of them, or with `dry_run` only
 * lists them. */
bool catalog_remove_own(run *r, bool dry_run, removal *list, errinfo *err);
