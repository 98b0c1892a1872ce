/* Where runs are kept: one private folder each under $RUNNER_HOME/runs. docs/architecture.md
 * describes the files. */
#pragma once

#include "base/json.h"

/* Raised when an older release could misread a run folder. */
enum { STORE_FORMAT = 1 };

NEVER_NULL char *store_home(void);
/* Makes the home the one that holds this run, also for the programs started from here: a batch job
 * need not inherit the variables that led to it. */
void store_use_home_of(const char *run_dir);
/* Takes note of the volume that holds this run, whose folder has just been read, and sets
 * outage_guard for its home. False, with the error, if it has gone away since. */
bool store_guard_home_of(const char *run_dir, errinfo *err);
/* That volume; NULL before a run was opened. */
const char *store_volume(void);
/* Fails if the home cannot be read, or is missing from a volume that is not mounted: it must then
 * not be taken for empty. */
bool store_check_home(errinfo *err);
/* Notes in the user's state folder which volume the home is on, if that is another. */
void store_remember_home(void);

NEVER_NULL char *store_run_dir(const char *id);
NEVER_NULL char *store_attempt_dir(const char *run_dir, int64_t attempt);
NEVER_NULL char *store_node_dir(const char *run_dir, int64_t attempt, size_t node);
NEVER_NULL char *store_log_path(const char *run_dir, int64_t attempt, size_t node, size_t rank);

/* Lets the caller rule out an id, such as one whose model folder exists. */
typedef bool (*store_id_filter)(const void *context, const char *id);
/* The id that the next run of that name would get. Writes nothing. */
NEVER_NULL char *store_peek_id(const char *name, store_id_filter is_taken, const void *context);
/* Takes an id for good and creates its empty folder. It is a run once it has a manifest. */
char *store_take_id(const char *name, store_id_filter is_taken, const void *context, errinfo *err);

/* Adds the format version. */
bool store_write_manifest(const char *run_dir, json_t *manifest, errinfo *err);
/* Refuses a format newer than this release's. */
json_t *store_read_manifest(const char *run_dir, errinfo *err);
bool store_write_json(const char *path, const json_t *value, errinfo *err);
json_t *store_read_json(const char *path, errinfo *err);

/* True also if that cannot be told, so that opening the run says why. */
bool store_has_run(const char *id);
/* Appends the name of every folder that may be a run, in no order. False, with errno set, if they
 * cannot be read. */
bool store_list(strvec *ids);
/* The highest-numbered run of that name, or NULL. */
char *store_newest_named(const char *name);
/* The run vanishes in one step; its id stays used. */
bool store_remove(const char *id, errinfo *err);
