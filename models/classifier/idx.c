#include "idx.h"

#include "model.h"
#include "options.h"
#include "support.h"

#include <stdlib.h>
#include <zlib.h>

enum { BUFFER_BYTES = 1 << 16 };

bool idx_read(idx_file *file, void *bytes, size_t count) {
    file->damaged = file->damaged || gzread(file->stream, bytes, (unsigned)count) != (int)count;
    return !file->damaged;
}

static uint32_t read_number(idx_file *file) {
    uint8_t b[4] = {0};
    idx_read(file, b, sizeof(b));
    return (uint32_t)b[0] << 24 | (uint32_t)b[1] << 16 | (uint32_t)b[2] << 8 | b[3];
}

bool idx_open(idx_file *file, int fd, idx_kind kind) {
    *file = (idx_file){.stream = gzdopen(fd, "rb")};
    if (!file->stream)
        fail(EXIT_FAILURE, "cannot allocate memory");
    gzbuffer(file->stream, BUFFER_BYTES);
    bool valid = read_number(file) == (uint32_t)kind;
    file->count = read_number(file);
    for (int side = 0; valid && kind == IDX_IMAGES && side < 2; side++)
        valid = read_number(file) == IMAGE_SIDE;
    return valid && !file->damaged && file->count > 0 && file->count <= OPTIONS_MAX_SAMPLES;
}

bool idx_ends_well(idx_file *file) {
    /* zlib checks a file's CRC only on reading past its data. */
    bool surplus = gzgetc(file->stream) != -1;
    int status = Z_OK;
    gzerror(file->stream, &status);
    return !surplus && status == Z_OK;
}

void idx_close(idx_file *file) {
    gzclose(file->stream);
    file->stream = NULL;
}
