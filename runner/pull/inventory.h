/* A file, a set of files or all that is below a folder, at one moment. Its content is that of its
 * files, one after the other, so that one offset says how far a copy has come. */
#pragma once

#include "checkpoint/digest.h"
#include "checkpoint/set.h"
#include "pull/source.h"

typedef struct {
    checkpoint_form form;
    /* Files and folders in strcmp order, named as checkpoint_member_path takes them. */
    source_entries entries;
    strvec dangling; /* links that lead nowhere */
    int64_t size;
    double modified;   /* the latest */
    digest_text stamp; /* changes with any name, size or time */
} inventory;

#define AUTO_INVENTORY AUTO(inventory_free) inventory

/* As a source's stat, but it finds a set too. */
bool inventory_stat(pull_source *s, const char *root, source_info *info, errinfo *err);
/* A link counts as what it leads to, as with scp. Devices are left out. */
bool inventory_take(pull_source *s, const char *root, inventory *found, errinfo *err);
/* Drops a folder's entries that `wanted` lacks, and appends the names of the files among them. */
void inventory_narrow(inventory *found, const inventory *wanted, strvec *dropped);
void inventory_free(inventory *found);
NEVER_NULL char *inventory_path(const inventory *content, const char *root,
                                const source_entry *entry);
/* Whether both have the same names and sizes, and with `times` the same times to the second. */
bool inventory_is_alike(const inventory *a, const inventory *b, bool times);
/* Passes a stretch of the content to a sink. */
bool inventory_read(pull_source *s, const char *root, const inventory *content, int64_t from,
                    int64_t to, download_sink sink, void *context, errinfo *err);
