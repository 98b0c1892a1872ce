/* Which files a trainer's processes wrote, read, renamed and removed, from the records that the
 * observer left beside each rank's log. Reads only.
 *
 * What is here did happen. What is missing may have happened all the same, unless
 * observe_is_complete. All paths are absolute, with the links in them resolved, as path_canonical
 * gives them; only a symbolic link that the trainer made is listed under its own name. */
#pragma once

#include "base/json.h"
#include "helpers/observer/record.h"

/* How the file's contents came about. */
typedef enum {
    OBSERVED_CREATED,   /* the trainer made the file, and may since have rewritten it */
    OBSERVED_TRUNCATED, /* it emptied a file that was there, and wrote it anew */
    OBSERVED_APPENDED,  /* it opened a file that was there to add to it */
    OBSERVED_MODIFIED,  /* it opened a file that was there for update, and may have only read it */
    OBSERVED_MOVED,     /* it only renamed or linked a file or folder that it had not written */
} observed_origin;

typedef struct {
    int64_t attempt;
    int64_t order; /* rises with each record, over all ranks and attempts */
    double time;
    size_t rank;
    int64_t pid;
    int64_t log_length; /* of that rank's log, with what C's stdout still held back */
    int64_t log_tail;   /* how that ended, for observe_log_ends_with; 0 if it held nothing */
} observed_moment;

typedef struct {
    char *path;        /* after all renames, of the file and of folders above it */
    char *former_path; /* before its latest rename, or what it is a hard link to; else NULL */
    observed_origin origin;
    bool is_symlink;
    bool was_appended_to; /* whatever its origin */
    /* Or replaced by a rename; `path` is where it last was. Files also go without a record, so ask
     * observed_file_stands before relying on one. */
    bool removed;
    uint64_t inode;
    int64_t stamp;           /* for observed_file_stands */
    observed_moment began;   /* when it was last created or truncated; else when first touched */
    observed_moment touched; /* when it was last opened for writing, renamed or linked */
    observed_moment began_before; /* of what it was written or renamed over; or {0} */
    int64_t listed;               /* private */
} observed_file;

typedef struct {
    char *path; /* as it was then */
    uint64_t inode;
    observed_moment first, last; /* within one attempt */
} observed_read;

typedef struct {
    record_kind kind;
    bool is_of_reads;
    int64_t nanoseconds;
    observed_moment at;
    uint64_t inode;
    int64_t stamp;
    char *path, *second;
} observer_record;

/* {0} is an empty one. */
typedef struct {
    /* Entries keep their index, though not their address. A rewritten file keeps its entry. */
    observed_file *files;
    size_t file_count;
    size_t *changed; /* indexes of the files that the latest refresh added or changed */
    size_t changed_count;
    /* Without source code, libraries, pictures and sound, and with only the first 64 of a run of
     * like files in one folder. */
    observed_read *reads;
    size_t read_count;

    /* These are about the attempt that was read last. */
    int64_t attempt;
    bool enabled;          /* it ran with trainer.observe, so not under release 0.1.0 */
    bool loaded;           /* in some process */
    bool overflowed;       /* writes are missing: too many at once, or the disk was full */
    bool reads_overflowed; /* the same for reads; usual with a data loader */
    strvec crowded;        /* up to 64 folders in which writes were left out, */
    strvec crowded_reads;  /* and reads; "/" stands for any */
    strvec unseen;         /* up to 64 programs that ran without the observer */

    /* If set, it hears of each write that begins, also of those that one refresh passes over. */
    void (*on_write)(void *context, size_t file);
    /* If set, it hears of each record of a change, before that is applied. */
    void (*on_record)(void *context, const observer_record *record);
    void *context;

    struct observe_state *state;
} observation;

#define AUTO_OBSERVATION AUTO(observe_free) observation

/* Reads what is new of an attempt, whose logs by rank are `logs` (see run_list_logs). With nothing
 * new it costs two stats a rank. Going on to a later attempt keeps the files and reads, so one
 * observation can cover a whole run. Returns whether anything changed. What is new waits while
 * a file server hangs (see os/hang.h). */
bool observe_refresh(observation *seen, int64_t attempt, const strvec *logs);
void observe_free(observation *seen);

/* Whether every write of that attempt is known, as far as can be told. */
bool observe_is_complete(const observation *seen);
/* If not, why, as a clause such as "trainer.observe is off", for the caller to free; else NULL. */
char *observe_explain_gap(const observation *seen);

/* The file that is at `path` now, by the records; NULL if none. */
const observed_file *observe_find(const observation *seen, const char *path);
/* Whether the trainer made that folder. */
bool observe_made_folder(const observation *seen, const char *path);
/* The attempt's first read of that file, or of a file below that folder; NULL if none. */
const observed_read *observe_find_read(const observation *seen, int64_t attempt, const char *path);
/* Whether a read of that file or folder, in the attempt read last, could be missing. */
bool observe_may_miss_read(const observation *seen, const char *path);

/* Whether the log has that log_tail at that log_length. If not, other output got there first. */
bool observe_log_ends_with(const char *log, int64_t length, int64_t tail);

/* Whether all its contents are the trainer's. */
static inline bool observed_file_is_written(const observed_file *file) {
    return file->origin == OBSERVED_CREATED || file->origin == OBSERVED_TRUNCATED;
}

/* Asks the disk whether that very file is still at its path, and not another in its place. That
 * somebody else has since written into it shows only in its time. */
bool observed_file_surely_stands(const observed_file *file);
/* The same, but any file at its path will do where inode numbers tell nothing. */
bool observed_file_stands(const observed_file *file);

/* For files that a run wrote on another host and has brought here: appends a record that it made
 * the one at `path` at that Unix time, or for NULL that the observer was loaded. */
void observe_format_record(buffer *records, const char *path, double time);
/* For a container: appends a record that what the rank calls `inside` is `outside` on the host. */
void observe_format_mount(buffer *records, const char *inside, const char *outside, double time);
/* The file beside a rank's log that holds those records. */
NEVER_NULL char *observe_writes_path(const char *log);
