/* A run on its way to this host. Its folder has no manifest, and so is no run, until all of it is
 * here. arrivals/IDENTITY in the runs' home names that folder, so that the same move goes on with
 * it, and lists the files that it has put outside. */
#pragma once

#include "checkpoint/digest.h"
#include "remote/move/areas.h"
#include "remote/questions.h"

#define PART_PREFIX ".runner-part-"

typedef struct {
    const json_t *offer; /* borrowed from the question */
    char *from;          /* what the user calls the run */
    char *record_path;
    json_t *record; /* {id, salt, placed}; NULL until an id has been taken */
    int lock, former_folder;
    strvec made; /* folders, which go again if no id is taken */
    char *id, *dir;
    settings *written, *resolved;
    areas areas;
} arrival;

#define AUTO_ARRIVAL AUTO(arrival_free) arrival

void arrival_free(arrival *a);
/* From a question's {offer, from, alias, assignments, client, usual_folder}. The current folder is
 * the project's until it is freed. Without `takes_id` nothing stays written, and the id is the one
 * that the run would get. */
bool arrival_open(arrival *a, const question *q, bool takes_id, errinfo *err);
bool arrival_store(const arrival *a, errinfo *err);
/* Tells this copy of this offer from every other. */
digest_text arrival_key(const arrival *a);
/* The id of the run that came here with that identity, or NULL. */
char *arrival_find(const char *identity);

/* "placed" has the size and time of each file by its path; a link or a part has no size. */

/* Whether an earlier try put the file there that is at that path now. */
bool arrival_has_placed(const arrival *a, const char *path);
/* Adds a file to a new "placed"; with a `size` of -1, whatever link or part has that path. */
/* `modified` is in nanoseconds. */
void arrival_add_placed(json_t *placed, const char *path, int64_t size, int64_t modified);
/* Removes the placed files whose paths are no keys of `useful`, and then records the new ones
 * beside those that remain. */
bool arrival_replace_placed(arrival *a, json_t *placed, const json_t *useful, errinfo *err);
