/* A file of labels or images, packed or not, read as the bundled trainer reads it. */
#include "../../models/classifier/idx.h"
#include "../../models/classifier/model.h"
#include "os/file.h"

#include <sys/mman.h>
#include <unistd.h>

static void read_as(idx_kind kind, const uint8_t *data, size_t size) {
    int fd = memfd_create("idx", 0);
    file_write_all(fd, data, size);
    lseek(fd, 0, SEEK_SET);
    idx_file file;
    uint8_t item[PIXELS];
    bool sound = idx_open(&file, fd, kind);
    for (size_t i = 0; sound && i < file.count; i++)
        sound = idx_read(&file, item, kind == IDX_IMAGES ? PIXELS : 1);
    bool is_packed = size > 0 && data[0] != 0;
    if (sound && idx_ends_well(&file) && !is_packed &&
        size != (kind == IDX_IMAGES ? 16 + file.count * PIXELS : 8 + file.count))
        abort();
    idx_close(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_as(IDX_LABELS, data, size);
    read_as(IDX_IMAGES, data, size);
    return 0;
}
