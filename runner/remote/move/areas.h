/* A run's folders differ from host to host, so a file travels under the name AREA/PATH: which of
 * them it is in, and where below that. */
#pragma once

#include "config/settings.h"

typedef enum {
    AREA_CHECKPOINTS, /* checkpoint.dir */
    AREA_WORK,        /* where the trainer's relative paths start */
    AREA_PROJECT,     /* the root of its code */
    AREA_ATTEMPTS,    /* in the run's folder */
    AREA_CARRIED,     /* beside that, for score files that have no place in the others */
    AREA_COUNT,
} area;

typedef struct {
    char *folders[AREA_COUNT];
    char *real[AREA_COUNT]; /* the same with their links resolved */
    char *id, *former_id;   /* the run's, here and on the host that names come from */
} areas;

#define AUTO_AREAS AUTO(areas_free) areas

/* `former_id` may be NULL. */
areas areas_of(const settings *resolved, const char *id, const char *former_id);
void areas_free(areas *a);
const char *area_name(area which);

/* The name of a path whose folders have their links resolved; NULL if it is in no area. */
char *areas_name(const areas *a, const char *real);
/* The path here of another host's name, with the run's id here for the one there. Fails for any
 * that could lead outside its area. `which` may be NULL. */
char *areas_path(const areas *a, const char *name, area *which, errinfo *err);
/* The same for a path below some folder. */
char *areas_relative(const areas *a, const char *path, errinfo *err);

json_t *areas_to_json(const areas *a);
/* Whether one of them seems to be the very folder that another host described, as on a file server.
 */
bool areas_overlap(const areas *a, const json_t *former);
/* Its path on that host, or NULL. */
char *areas_former_folder(const json_t *former, area which);
/* A copy of text that names files in the other host's folders, naming those here instead. */
NEVER_NULL char *areas_translate(const areas *a, const json_t *former, const char *text);
