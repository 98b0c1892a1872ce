/* Finds and follows a run's score files: those of score.file, and those that the observer saw its
 * trainer write. */
#pragma once

#include "run/run.h"
#include "scores/sources.h"

typedef struct score_files score_files;

/* `pattern` is score.file as an absolute path, or NULL. */
score_files *score_files_new(const char *pattern);
void score_files_free(score_files **files);
/* Looks for further files. Between `thorough` searches, the slower ways are tried twice a second.
 */
void score_files_search(score_files *files, const run *r, bool thorough);
/* Feeds the next piece of the oldest files that have news, and counts its bytes. True if more
 * are waiting. */
bool score_files_read(score_files *files, const run *r, score_sources *sources, size_t *spent);
