/* What the host that a run leaves says of it. An offer is a JSON object with
 *
 *   id, host, attempts, tags, note, trainer_dir
 *   code                as from project_of_run; absent if it keeps none
 *   identity, version   see control/hold.h
 *   manifest            without its settings
 *   settings            as from settings_for_move
 *   areas               as from areas_to_json
 *   inputs              the names of data that the trainer read, and that does not travel
 *   observed            whether all that it wrote is known
 *   stamps              of all its checkpoints
 *   entries             `checkpoint` events for the latest save and the best; "dir" is a name
 *   files               [{name, path, kind, size, modified, mode}], `modified` in nanoseconds.
 *                       With `attempt` and `began` if the observer saw it written, with `text` or
 *                       `link` (a name) if it points at a checkpoint, and once the run has
 *                       stopped with `sha256`.
 *
 * Names are those of areas.h. For a run that has left there is `key` and `reason` instead of all
 * that follows the settings. */
#pragma once

#include "catalog/catalog.h"
#include "observe/observe.h"
#include "remote/move/areas.h"
#include "remote/move/fields.h"

#define FILE_CHECKPOINT "checkpoint" /* the run cannot go on without it */
#define FILE_SCORES "scores"
#define FILE_OTHER "other"

/* Starts as {0}, but for the first four, which are borrowed. */
typedef struct {
    const run *run;
    const settings *resolved;
    const catalog *catalog;
    const observation *seen;
    areas areas;
    json_t *files, *entries; /* borrowed from the fields */
    strvec paths;            /* of the files */
} offer;

void offer_free(offer *o);
/* Sets the fields from "areas" on, and notes what is too large to travel. */
bool offer_list(offer *o, json_t *fields, errinfo *err);
/* Adds the files' digests. Fails if a checkpoint no longer has the one that was recorded. */
bool offer_hash(offer *o, errinfo *err);
/* Appends the names for "inputs". */
void offer_list_inputs(const offer *o, strvec *names);
