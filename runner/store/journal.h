/* An append-only file with one writer. Each line is a CRC-32 in hex, a space and a JSON object;
 * "e" names the record and "t" is its Unix time. */
#pragma once

#include "base/json.h"

typedef struct {
    int fd;
    char *path; /* NULL while closed */
    int64_t size;
    int64_t reserved;
    buffer pending;  /* what the disk has not taken yet */
    buffer unsynced; /* what it has taken, and a file server may yet lose */
} journal;

/* A record of that kind, made now. */
json_t *journal_record(const char *kind);

/* Fails with EEXIST if the file is there. Blocks are set aside ahead of the writing, so that
 * records can still be added when the disk has filled up. */
bool journal_create(journal *j, const char *path, errinfo *err);
/* What cannot be written is kept, and tried again with the next record or flush. After an outage
 * the file is opened anew, and all since the last sync is written again. */
bool journal_append(journal *j, const json_t *record, bool sync, errinfo *err);
bool journal_flush(journal *j, bool sync, errinfo *err);
void journal_close(journal *j);

/* A damaged line arrives as a record of the kind "damage", with "file" and "offset". */
typedef void (*journal_visitor)(void *context, const json_t *record);
/* Visits the records from *offset on and moves it past them. A torn last line is left unread, and
 * a missing file is an empty one. False, with errno set, if there is more that cannot be read. */
bool journal_read(const char *path, int64_t *offset, journal_visitor visit, void *context);
