/* A run has one owner at a time. Owner N proves its claim by creating owner.N and alone writes
 * events.N and marks.N. No claim is ever stolen, so no lock has to work across hosts. */
#pragma once

#include "os/proc.h"
#include "store/journal.h"

/* The number of the latest owner, 0 if there was none, and its process. One whose record cannot
 * be read is proc_ref_unknown, since it may well be alive. */
int64_t owner_latest(const char *run_dir, proc_ref *process);
/* Makes this process owner `number`; fails with EEXIST if another was quicker. The caller has
 * shown that the owner before it is gone or has let go. */
bool owner_claim(const char *run_dir, int64_t number, errinfo *err);
/* Records that an owner out of sight is gone, by its scheduler's word or as control/write_off.h
 * says. Should it still run, it ends without another word. */
bool owner_write_off(const char *run_dir, int64_t number, errinfo *err);
bool owner_is_written_off(const char *run_dir, int64_t number);

/* How often an owner and its keepers write, and how long their silence means nothing: NFS can cache
 * a file's attributes for a minute. */
enum { HEARTBEAT_SECONDS = 15, HEARTBEAT_PATIENCE = 90 };

/* Writes the time into heartbeat.BOOT, to show that the run has a process under this boot id. */
void owner_beat(const char *run_dir);
/* The Unix time last written under that process's boot id; now, if it cannot be read. */
opt_real owner_last_beat(const char *run_dir, const proc_ref *process);
/* proc_probe for one of the run's processes. A boot that has had a heartbeat since this one began
 * is no earlier boot of this host: it is another host's, with the same name. */
proc_life owner_probe(const char *run_dir, const proc_ref *process);

/* `series` is "events" or "marks". */
NEVER_NULL char *owner_journal_path(const char *run_dir, const char *series, int64_t number);

/* How far a series has been read. {0} is its start. */
typedef struct {
    int64_t owner;
    int64_t offset;
} owner_cursor;

/* Visits the records of all owners, in order, from the cursor on. False, with errno set, at a
 * journal that cannot be read; the cursor stays there, so that no record is ever skipped. */
bool owner_read(const char *run_dir, const char *series, owner_cursor *cursor,
                journal_visitor visit, void *context);
