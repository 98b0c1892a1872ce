/* A file in memory that stands in for a log on a file server. Writing to it never fails or waits,
 * whatever becomes of that server, or of the detached process that copies it there. Both files have
 * each byte at the same offset; what has reached the server's disk is freed. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

typedef struct {
    int fd;
    char *path; /* the log's */
} spool;

/* Returns a descriptor for the writers, or -1. The log must exist. */
int spool_open(spool *s, const char *path, errinfo *err);
/* Takes over the spool that a process has open; false if it has none. */
bool spool_adopt(spool *s, const char *path, pid_t writer);
/* Starts a copier unless one is at work. It ends after the last writer. For a process that adopts
 * orphans, as this one is kept from it. */
void spool_tend(const spool *s);
/* Refuses further writes, and waits until all is copied, for as long as the log is away. */
void spool_finish(spool *s);
