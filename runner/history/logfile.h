/* Reads any log, table or event file to its end, or a folder of event files. */
#pragma once

#include "failure/diagnose.h"
#include "history/event_files.h"

typedef struct {
    diagnosis failure;
    bool cut_short; /* it is gzip, and ends early */
    event_files_notes events;
} logfile_ending;

/* `path` is "-" for standard input. The file may be compressed with gzip. */
bool logfile_read(const char *path, score_reader *reader, logfile_ending *ending, errinfo *err);
