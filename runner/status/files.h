/* The files that a run wrote and that are still there. */
#pragma once

#include "run/run.h"

typedef enum { RUN_FILE_OTHER, RUN_FILE_SCORES, RUN_FILE_CHECKPOINT } run_file_kind;

typedef struct {
    char *path; /* absolute */
    int64_t bytes;
    run_file_kind kind;
} run_file;

typedef struct {
    run_file *items; /* by path */
    size_t count;
    char *gap; /* why some may be missing, or NULL */
} run_files;

#define AUTO_RUN_FILES AUTO(run_files_free) run_files

/* Those that the observer saw, and those of the run's own checkpoints wherever they are now. */
void run_files_gather(run *r, run_files *files);
void run_files_free(run_files *files);
