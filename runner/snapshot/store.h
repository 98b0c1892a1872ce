/* The user's private store of snapshots, by content: runs of the same code share one copy.
 *
 * A snapshot stays for as long as some run's folder has a hold on it. No lock is used. A hold is
 * made first, and only then is it checked what the store has; snapshot_collect moves files to a
 * trash first, and only then reads the holds for the last time. Readers look in the trash too, so a
 * kill at any step loses nothing. */
#pragma once

#include "snapshot/manifest.h"

/* Appends the content of one entry. The store checks it against the digest. */
typedef bool (*snapshot_source)(void *context, const snapshot_entry *entry, buffer *content,
                                errinfo *err);

/* Holds the snapshot for the run in `run_dir`, or for a day if that is NULL, and durably stores
 * what the store lacks of it. The hold is durable once the run's folder is next synced. Fails with
 * EAGAIN if the source gave something else than the entry says. */
bool snapshot_store(const snapshot *s, const char *run_dir, snapshot_source source, void *context,
                    digest_text *sum, errinfo *err);
/* The same for one that is stored already. Fails if any of it is gone. */
bool snapshot_hold(const char *sum, const char *run_dir, errinfo *err);
/* Fails with ENOENT if it is not stored. */
bool snapshot_load(const char *sum, snapshot *s, errinfo *err);

/* Reads the files of one stored snapshot, which must outlive it. */
typedef struct snapshot_reader snapshot_reader;
#define AUTO_SNAPSHOT_READER AUTO(snapshot_reader_free) snapshot_reader

NEVER_NULL snapshot_reader *snapshot_reader_new(const snapshot *s);
/* Appends the verified content of one of its entries. */
bool snapshot_read(const snapshot_reader *reader, const snapshot_entry *entry, buffer *content,
                   errinfo *err);
void snapshot_reader_free(snapshot_reader **reader);

/* Deletes what no run holds. If any hold cannot be read, it deletes nothing. */
bool snapshot_collect(errinfo *err);
