/* The files of MNIST and its kin: a header, then one label or one image after another. They may be
 * compressed with gzip. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The values are the files' first numbers. */
typedef enum { IDX_LABELS = 0x801, IDX_IMAGES = 0x803 } idx_kind;

typedef struct {
    struct gzFile_s *stream;
    size_t count; /* of its labels or images, as its header says */
    bool damaged; /* a read has fallen short */
} idx_file;

/* Takes the descriptor over and reads the header; idx_close must follow. False unless that is of
 * 1 to OPTIONS_MAX_SAMPLES labels, or images of the network's size. */
bool idx_open(idx_file *file, int fd, idx_kind kind);
/* False if it is cut short or damaged. */
bool idx_read(idx_file *file, void *bytes, size_t count);
/* For when all has been read: whether it ends there, with the right checksum. */
bool idx_ends_well(idx_file *file);
void idx_close(idx_file *file);
