/* What the observer writes and observe/ reads.
 *
 * Beside a rank's log STEM.log lie STEM.writes and STEM.reads. The keeper makes them, and the
 * rank's processes append to them with one system call a record:
 *
 *   NUL KIND TIME PID LOG INODE STAMP FIRST SECOND PATH[PATH] NEWLINE
 *
 * The numbers are decimal, each followed by a space. TIME and STAMP are Unix nanoseconds: the
 * host's clock, and the file's ctime after the call. LOG is the log's length. FIRST and SECOND are
 * the lengths of the paths, which are absolute and have no links in their folders. No path holds a
 * NUL, so a record that a full disk cut short costs only itself.
 *
 * LOG counts what C's stdout still holds back, and is then followed by a colon and the record_tail
 * of that. If other output reaches the log first, the tail is not found at that length. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define OBSERVER_LIBRARY "librunner-observer.so"
/* Holds STEM. Without it the library only passes calls on. */
#define OBSERVER_VARIABLE "RUNNER_OBSERVER"
/* Set for a container engine when runner has seen to it that the observer is loaded inside. */
#define OBSERVER_INSIDE "RUNNER_OBSERVER_INSIDE"
#define OBSERVER_LOG ".log"
#define OBSERVER_WRITES ".writes"
#define OBSERVER_READS ".reads"

typedef enum {
    RECORD_LOADED = 'L',   /* by the first process; no path */
    RECORD_UNSEEN = 'U',   /* a program was started that the observer cannot follow */
    RECORD_OVERFLOW = 'O', /* files like this one come too fast, and are left out */
    RECORD_CREATED = 'C',
    RECORD_TRUNCATED = 'T',
    RECORD_APPENDED = 'A',
    RECORD_MODIFIED = 'M',
    RECORD_READ = 'R',
    RECORD_FOLDER = 'F',
    RECORD_SYMLINK = 'S',
    RECORD_REMOVED = 'D',
    /* These have two paths; INODE and STAMP are the second's. */
    RECORD_RENAMED = 'N',
    RECORD_EXCHANGED = 'X',
    RECORD_LINKED = 'H',
    /* By runner, as a container starts: from now on the rank's first path means the second. */
    RECORD_MOUNTED = 'B',
} record_kind;

enum {
    RECORD_PATHS_LIMIT = 4096, /* both together */
    /* Nothing is added to a file that has reached its limit. */
    RECORD_WRITES_LIMIT = 128 << 20,
    RECORD_READS_LIMIT = 4 << 20,
    /* Given to a file that could not take a record: this needs no room on the disk. */
    RECORD_LOSSY_MODE = 0700,
    RECORD_TAIL_LIMIT = 255,
};

/* How those bytes end: an FNV-1a hash of the last few, and their count in the lowest byte. */
static inline uint64_t record_tail(const char *bytes, size_t length) {
    size_t count = length < RECORD_TAIL_LIMIT ? length : RECORD_TAIL_LIMIT;
    uint64_t hash = 2166136261U;
    for (size_t i = length - count; i < length; i++)
        hash = ((hash ^ (unsigned char)bytes[i]) * 16777619U) & UINT32_MAX;
    return hash << 8 | count;
}
