/* Reads any log file to its end. */
#pragma once

#include "failure/diagnose.h"
#include "scores/reader.h"

typedef struct {
    diagnosis failure;
    bool cut_short; /* it is gzip, and ends early */
} logfile_ending;

/* `path` is "-" for standard input. The file may be compressed with gzip. */
bool logfile_read(const char *path, score_reader *reader, logfile_ending *ending, errinfo *err);
