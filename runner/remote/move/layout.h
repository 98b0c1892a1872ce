/* Where an offer's files go on this host, and what is there already.
 *
 * A file grows beside its place under a hidden name, and gets its own once its digest is right.
 * Nothing is replaced. What the same run left here before it moved away is set aside, in
 * .runner/before-ID; for anything else a checkpoint is refused, a score file goes into the run's
 * folder, and another file stays behind. */
#pragma once

#include "catalog/catalog.h"
#include "remote/move/arrival.h"

typedef enum {
    FATE_WANTED,
    FATE_PRESENT,  /* with the same content */
    FATE_REPLACES, /* one of the same run's, which is set aside */
    FATE_STAYS,
} file_fate;

typedef struct {
    const json_t *offered; /* NULL for a file that is only in the way */
    area area;
    char *path, *part;
    char *text, *link; /* of one that points at a checkpoint, as they are to be here */
    int64_t size;
    digest_text sum; /* empty before the run has stopped */
    file_fate fate;
} laid_file;

static inline bool laid_file_comes(const laid_file *file) {
    return file->offered && (file->fate == FATE_WANTED || file->fate == FATE_REPLACES);
}

typedef struct {
    laid_file *files; /* in the offer's order, and then those that are in the way */
    size_t count;
    catalog catalog; /* the offer's entries, in this host's folders */
} layout;

#define AUTO_LAYOUT AUTO(layout_free) layout

void layout_free(layout *l);
/* Only reads names. Fails for any that could lead outside the run's folders. */
bool layout_name(layout *l, const areas *here, const json_t *offered, errinfo *err);
/* Sets the fates, and notes those files that stay behind. It writes nothing. */
bool layout_judge(layout *l, const arrival *a, json_t *notes, errinfo *err);
/* Fails if a folder cannot be written, or lacks the room. */
bool layout_check_room(const layout *l, const arrival *a, errinfo *err);

/* Removes what earlier tries put here and this one has no use for, and records what this one will.
 */
bool layout_prepare(const layout *l, arrival *a, errinfo *err);
/* Gives the files their names. Afterwards the catalogue describes them as they are here. */
bool layout_unpack(layout *l, const arrival *a, errinfo *err);
/* The stamps of the checkpoints that were here already. They are somebody else's too, perhaps the
 * source's on a file server, so that neither may remove them. */
json_t *layout_shared(const layout *l, const arrival *a);
/* Writes the observer's records of them, so that they count as the run's. */
bool layout_record(const layout *l, const arrival *a, errinfo *err);
