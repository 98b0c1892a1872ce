/* Where runs are kept: one private folder each under $RUNNER_HOME/runs.
 *
 *   runs/ID/
 *     run.json          the format version, the settings as written, the host and the git commit
 *     owner.N           the Nth supervisor, claimed by hard link once the one before is proved gone
 *     written-off.N     owner N counts as gone; if it still runs, it ends at once
 *     events.N          what happened under that owner: a CRC-32 and a JSON object on each line
 *     marks.N, timing.N in the same form: when each epoch was reached; validations and saves
 *     summary           a cache for `status`
 *     heartbeat.BOOT    the last sign of its supervisor or keepers under that boot id
 *     supervisor.log    what a supervisor could not record as an event
 *     requests/         what others ask of the supervisor
 *     jobs/NAME.sh, .out  each batch job's script, and what it and the scheduler printed
 *     code.DIGEST, mirror.json  its hold on a snapshot; the folder it runs in, if not the project
 *     labels/           its tags and note
 *     followers/        the runs that name it in run.after
 *     carried/          what `move` brought; see remote/move/move.h
 *     attempts/N/       spec.json, config.properties, the keepers' orders/, and `displaced` if
 *                       another run took its checkpoint.dir while it was lost
 *       undone/, undone.log  what the restore of a process image took back; see image/image.h
 *       node-K/         the keeper's and samplers' records, and for each rank rank-R.log and the
 *                       observer's rank-R.writes and rank-R.reads
 *   code/               the snapshots, described in snapshot/packs.h
 *   arrivals/           moves to this host that are under way or done
 *   ids/, index/        the last number given to each name; lists of active and recent runs
 *
 * A torn last line is ignored. Earlier damage is reported in `status RUN` and skipped. Journals set
 * blocks aside ahead of time, and requests and orders are empty files, so a run can be supervised
 * and stopped on a full disk. `summary` and index/ can be deleted; they are worked out again. */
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
