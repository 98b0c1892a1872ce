/* Tells a word that names a place on a host from the name of a checkpoint. Pure functions. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

/* {0} is no place. */
typedef struct {
    char *alias; /* as ssh takes it */
    char *path;
    bool is_url;
    bool may_be_name; /* the colon could as well be that of a time or a score: "at-12:30.pt" */
} location;

#define AUTO_LOCATION AUTO(location_free) location

/* Reads "ALIAS:PATH" and "scp://[USER@]HOST[:PORT]/PATH" as scp does, and the same with sftp:// or
 * ssh://. Any other word leaves *found as {0}. Fails only for a URL that is malformed. */
bool location_parse(const char *word, location *found, errinfo *err);
void location_free(location *found);
