/* From the scalars of a run's event files to its series. Each tag is named and classed as a log's
 * name would be. Tags count their steps each in its own way, so a later file replaces an earlier
 * one's values tag by tag, from its own first step on. */
#pragma once

#include "scores/series/tracker.h"

typedef struct scalar_reader scalar_reader;

/* Gets the values of one step, which lie in the result. */
typedef void (*scalar_visitor)(void *context, const score_point *point);

/* The phase that a folder's name is, such as "train" or "eval"; else 0. */
word_traits scalars_phase_of(const char *folder);

/* The tracker is borrowed. `visit` may be NULL. */
scalar_reader *scalars_new(tracker *t, scalar_visitor visit, void *context);
void scalars_free(scalar_reader **reader);
/* Files are numbered from 0, oldest first. `part` is the name of the file's folder if that is
 * one part of the run, such as "validation", and then tells what its tags are of; else "". */
void scalars_feed(scalar_reader *reader, size_t file, const char *part, const char *bytes,
                  size_t count);
/* A step's values wait for the next step, or for this. */
void scalars_flush(scalar_reader *reader);
/* How many stretches have failed their checksums. */
int64_t scalars_damaged(const scalar_reader *reader);
