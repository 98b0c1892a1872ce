/* Shared by the files of this folder. A manifest, IMAGE/runner-image.json, holds:
 *
 *   run, attempt, argv   whose it is
 *   host                 what must not change: kernel, machine, driver, cards [{uuid, name}]
 *   root, gpu            the pids of the trainer and of the process whose GPU state is in it
 *   steady, time         its monotonic clock, and the Unix time
 *   rested               the Unix time by which it had stopped for the dump
 *   observer             the stem under which its observer writes, if it has one
 *   outputs              CRIU's names for the descriptors that lead to the log
 *   log, line            the length of the log's whole lines, and the unfinished one
 *   files                by path: {path, size, modified, mode, use, locked, changed, sum}, the
 *                        `start` of its copy, `small` if it has one though it is closed, a
 *                        descriptor's `flags` and `position`, and `again` if more leads to it
 *   sockets              the folders in which it listens
 *   makeup               the kinds of things that it has open
 *   sums                 {name: {size, sum}} of the image's other files */
#pragma once

#include "base/str.h"
#include "image/image.h"
#include "observe/observe.h"
#include "os/file.h"
#include "os/path.h"
#include "os/proc.h"

/* A restore's own processes have lower pids than the trainer's, which never wrap below this. */
enum { IMAGE_FIRST_PID = 300 };

/* In a makeup. */
#define IMAGE_PORT "network port"

/* What the trainer does with a file; a closed one may be a log that it opens for each line. Stored
 * by number; of two uses the greater counts. */
typedef enum { USE_CLOSED, USE_READ, USE_CODE, USE_APPEND, USE_WRITE } file_use;

#define EACH(item, array)                                                                          \
    for (size_t at_##item = 0; ((item) = json_array_get(array, at_##item)); at_##item++)

/* criu.c. `words` follow the common options; `keep_fd` is passed on, unless it is -1. */
bool criu_dump(const char *image, const strvec *words, int keep_fd, errinfo *err);
/* Leaves the trainer stopped, as this process's child, writing to `output`. */
bool criu_restore(const char *image, const json_t *manifest, int output, errinfo *err);
/* Adds, as one line, the first errors in what it printed. */
void criu_quote_errors(const char *said, buffer *quoted);
/* The folder that CRIU works in; it is borrowed. */
void criu_work_in(const char *dir);
const char *criu_work_dir(void);

/* host.c. *gpu_bytes is the most that the holder's descendants can have on those cards. */
json_t *host_describe(const placement_node *node, pid_t holder, int64_t *gpu_bytes);
bool host_matches(const json_t *then, const json_t *now, errinfo *err);

/* manifest.c */
json_t *manifest_read(const char *image, errinfo *err);
bool manifest_is_of(const json_t *manifest, const char *run_dir);
/* Has the disk begin to take the folder. It blocks while the disk's queue is full. */
void manifest_start_flush(const char *image);
/* Adds `sums`, writes it, and syncs the whole folder. */
bool manifest_seal(const char *image, json_t *manifest, errinfo *err);

/* sum.c */
bool sum_range(const char *path, int64_t start, int64_t end, int64_t *sum, errinfo *err);

/* sockets.c. A table is the lines of a file in /proc/net. */
typedef enum { NOT_TCP, TCP_PORT, TCP_LINK } tcp_state;

tcp_state sockets_tcp_state(const strvec *table, ino_t inode);
/* Borrowed from the table; NULL for a socket without a name. */
const char *sockets_unix_path(const strvec *table, ino_t inode);

/* maps.c: one line of /proc/PID/maps. The path is borrowed from it. */
typedef struct {
    uint64_t start, end, offset, inode;
    dev_t device;
    bool is_shared, is_code, is_writable;
    const char *path; /* "" if there is none */
    bool is_deleted;
} mapping;

bool mapping_parse(const char *line, mapping *found);
/* Whether it is of a file, and not memory that only looks like one. */
bool mapping_is_file(const mapping *m);
bool maps_read(pid_t pid, const char *name, strvec *lines);

/* inspect.c. For stopped processes: adds files, sockets, outputs and makeup to the manifest, or
 * says what no image can hold. */
bool inspect_trainer(const proc_list *trainer, json_t *manifest, errinfo *err);
/* What an image of them takes, at most. */
int64_t inspect_size(const proc_list *trainer);

/* deleted.c. Shows CRIU a way to the deleted files that they have mapped, such as semaphores, until
 * deleted_hide. Those that have another name are added to the manifest's files. */
typedef struct {
    int *fds;
    size_t count;
} stand_ins;

bool deleted_show(const proc_list *trainer, json_t *manifest, stand_ins *held, errinfo *err);
void deleted_hide(const proc_list *trainer, stand_ins *held);

/* later.c. What the observer has seen the run do to names since an image. */
typedef struct {
    const json_t *manifest;
    const image_return *back;
    int64_t attempt;
    double time, rested;
    observation seen;
    struct later_thing *things;
    size_t count, set_aside;
    json_t *places;   /* by path: the index of the thing that is there */
    json_t *was_free; /* by each path touched since: whether it is known to have been free then */
    json_t *moved;    /* by the path that a file had then: where the trainer has moved it */
} later;

void later_read(later *l, const json_t *manifest, const image_return *back);
/* Moves aside what was made, and gives back their names to the files that were renamed. */
bool later_undo(later *l, strvec *notes, errinfo *err);
void later_free(later *l);

/* files.c */
void files_add(json_t *manifest, const char *path, const struct stat *info, file_use use,
               bool locked);
/* For a file that was just added for a descriptor. */
void files_note_descriptor(json_t *manifest, const char *path, int flags, int64_t position);
/* Adds the files that the run has made and closed, but for models. Small files of its own that it
 * only reads or runs count as written, since they may be gone or rewritten when it comes back. */
void files_add_own(json_t *manifest, const observation *seen);
/* The bytes that files_copy will write. */
int64_t files_size(const json_t *manifest);
bool files_copy(json_t *manifest, const char *image, errinfo *err);
/* Whether all that cannot be put back is as it was. `moved` is as in `later`. */
bool files_check(const json_t *manifest, const json_t *moved, errinfo *err);
bool files_put_back(const later *since, strvec *notes, errinfo *err);
/* CRIU takes no file that has grown, so this opens those, and adds the options that hand them over.
 */
void files_reopen_grown(const json_t *manifest, strvec *words);
bool files_has(const json_t *manifest, const char *path);
bool files_is_log(const observed_file *file);
/* Whether it was changed well after that Unix time, or that cannot be told. */
bool files_is_written_after(const struct stat *info, opt_real end);
/* Where what a restore takes back is kept, and a free name in such a folder. */
NEVER_NULL char *files_undone_dir(const image_return *back);
NEVER_NULL char *files_free_name(const char *folder, const char *path);
/* Appends a range of a file to another, which is made if need be, and syncs that. */
bool files_append(const char *from, int64_t start, int64_t end, const char *to, errinfo *err);

/* trial.c. Restores an image where it can touch nothing, and kills it unstarted. *err says why it
 * did not come back, or why that cannot be tried without a risk to the trainer. */
typedef enum { TRIAL_PASSED, TRIAL_FAILED, TRIAL_LEFT_OUT } trial_verdict;

trial_verdict trial_restore(const char *image, const json_t *manifest, int64_t size, errinfo *err);
/* The same where no trainer is. CRIU works in `scratch`, and leaves nothing there. */
trial_verdict trial_alone(const char *image, const json_t *manifest, const char *scratch,
                          errinfo *err);

/* records.c. Tell the observer's readers of an image, as if the trainer had written or read it.
 * `stem` may be NULL. */
/* The image is at `now`, which may still be its draft. */
bool records_note_written(const char *stem, const char *now, const char *image, int64_t log_length,
                          errinfo *err);
void records_note_loaded(const char *stem);
void records_note_read(const char *stem, const char *image);
void records_note_renamed(const image_return *back, const char *from, const char *to);
/* Reads what was observed of a run, up to and with that attempt. */
void records_read(const char *run_dir, int64_t last, observation *seen);

/* dump.c: the part of a save that is done inside the trainer's namespaces. */
typedef struct {
    const image_order *order;
    json_t *manifest; /* has `host` */
    int64_t gpu_bytes;
    const char *draft;
    int turn;     /* from hold_take_turn */
    int64_t size; /* of the trainer's memory */
    int64_t log_length;
    observation seen; /* of the run's earlier attempts, and then of this one */
} saving;

/* Fills the draft and the manifest. It leaves the trainer stopped, whether or not it fails. */
bool dump_trainer(saving *s, errinfo *err);
/* Gets it going again from any step of that. If its GPU state is lost, it is killed. */
void dump_release(const image_order *order);

/* hold.c. Waits until no other process is saving or restoring the trainer of this pid namespace.
 * That lasts while the descriptor is open. */
int hold_take_turn(void);
