/* TensorBoard's event files on disk: which belong together, and reading a folder of them. */
#pragma once

#include "base/strvec.h"
#include "scores/reader.h"

enum { EVENT_FILES_MOST = 4096 };

/* The name of the file's folder if that is one part of a run, as Keras's "validation" and the
 * folders of add_scalars are; else "". `others` are the run's event files. The caller frees it. */
NEVER_NULL char *event_files_part(const char *path, const strvec *others);

typedef struct {
    int64_t damaged; /* stretches that failed their checksums */
    size_t runs;     /* folders that are no part of another */
} event_files_notes;

/* Reads every event file in and below the folder, oldest first, as one run. */
bool event_files_read(const char *folder, score_reader *reader, event_files_notes *notes,
                      errinfo *err);
