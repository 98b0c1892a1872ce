/* The file is valid safetensors, so that other programs can load it and tell whether it is whole.
 * Everything that varies is a tensor, which makes the header a constant. */
#include "model.h"

#include "support.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "model files are little-endian");

#define FORMAT_NAME "{\"__metadata__\":{\"format\":\"runner-classifier\","
#define FORMAT_VERSION "\"version\":\"1\"}"

typedef struct {
    uint64_t header_length;
    char header[1016];
    model content;
    uint64_t crc32; /* of all that comes before it */
} model_file;

_Static_assert(sizeof(model_file) == MODEL_FILE_BYTES, "the file has no padding");

typedef struct {
    const char *name, *type, *shape;
    size_t bytes;
} tensor;

static const tensor tensors[] = {
    {"hidden.weight", "F32", "784,256", sizeof(float[PIXELS][HIDDEN])},
    {"hidden.bias", "F32", "256", sizeof(float[HIDDEN])},
    {"output.weight", "F32", "256,10", sizeof(float[HIDDEN][CLASSES])},
    {"output.bias", "F32", "10", sizeof(float[CLASSES])},
    {"velocity", "F32", "203530", sizeof(parameters)},
    {"epochs", "I64", "", sizeof(uint64_t)},
    {"steps", "I64", "", sizeof(uint64_t)},
    {"samples", "I64", "", sizeof(uint64_t)},
    {"loss_sum", "F64", "", sizeof(double)},
    {"crc32", "I64", "", sizeof(uint64_t)},
};

static float random_weight(uint64_t *state, int inputs) {
    float unit = (float)(random_next(state) >> 40) / (1 << 23) - 1;
    return unit / sqrtf((float)inputs);
}

void model_initialise(model *m, uint64_t seed) {
    uint64_t state = random_stream(seed, 0);
    memset(m, 0, sizeof(*m));
    for (int p = 0; p < PIXELS; p++)
        for (int h = 0; h < HIDDEN; h++)
            m->weights.hidden_weight[p][h] = random_weight(&state, PIXELS);
    for (int h = 0; h < HIDDEN; h++)
        for (int c = 0; c < CLASSES; c++)
            m->weights.output_weight[h][c] = random_weight(&state, HIDDEN);
}

static void fill_header(model_file *file) {
    char *at = stpcpy(file->header, FORMAT_NAME FORMAT_VERSION);
    const char *end = file->header + sizeof(file->header);
    size_t offset = 0;
    for (const tensor *t = tensors; t < tensors + sizeof(tensors) / sizeof(*t); t++) {
        at += snprintf(at, (size_t)(end - at),
                       ",\"%s\":{\"dtype\":\"%s\",\"shape\":[%s],\"data_offsets\":[%zu,%zu]}",
                       t->name, t->type, t->shape, offset, offset + t->bytes);
        offset += t->bytes;
    }
    *at++ = '}';
    memset(at, ' ', (size_t)(end - at));
    file->header_length = sizeof(file->header);
}

static uint64_t checksum(const model_file *file) {
    return crc32(0, (const Bytef *)file, offsetof(model_file, crc32));
}

const char *model_decode(model *m, const void *bytes, size_t size) {
    const model_file *file = bytes;
    size_t name_end = offsetof(model_file, header) + strlen(FORMAT_NAME);
    if (size < name_end || memcmp(file->header, FORMAT_NAME, strlen(FORMAT_NAME)) != 0)
        return "it is not one of this trainer's";
    if (size >= name_end + strlen(FORMAT_VERSION) &&
        memcmp(file->header + strlen(FORMAT_NAME), FORMAT_VERSION, strlen(FORMAT_VERSION)) != 0)
        return "it needs a newer runner-classifier";
    if (size != sizeof(*file))
        return "it is corrupt (wrong size); resume from an earlier one";
    if (file->crc32 != checksum(file))
        return "it is corrupt (wrong checksum); resume from an earlier one";
    *m = file->content;
    return NULL;
}

void model_load(model *m, const char *path) {
    void *bytes = allocate(1, MODEL_FILE_BYTES + 1);
    FILE *stream = fopen(path, "re");
    size_t size = stream ? fread(bytes, 1, MODEL_FILE_BYTES + 1, stream) : 0;
    if (!stream || ferror(stream))
        fail(EXIT_FAILURE, "cannot read %s: %s", path, strerror(errno));
    fclose(stream);
    const char *flaw = model_decode(m, bytes, size);
    if (flaw)
        fail(EXIT_FAILURE, "cannot load checkpoint %s: %s", path, flaw);
    free(bytes);
}

static bool write_durably(const char *path, const model_file *file) {
    FILE *stream = fopen(path, "we");
    if (!stream)
        return false;
    bool written = fwrite(file, sizeof(*file), 1, stream) == 1 && fflush(stream) == 0 &&
                   fsync(fileno(stream)) == 0;
    return fclose(stream) == 0 && written;
}

/* Some network file systems cannot sync a folder, and need not. */
static void sync_folder(const char *dir) {
    int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return;
    fsync(fd);
    close(fd);
}

void model_save(const model *m, const char *dir, const char *name) {
    model_file *file = allocate(1, sizeof(*file));
    fill_header(file);
    file->content = *m;
    file->crc32 = checksum(file);

    char *path = format_text("%s/%s", dir, name);
    /* One name for every draft, so that the next save clears what a kill left behind. */
    char *draft = format_text("%s/.draft.tmp", dir);
    if (!write_durably(draft, file) || rename(draft, path) != 0) {
        int cause = errno;
        unlink(draft);
        fail(EXIT_FAILURE, "cannot write %s: %s", path, strerror(cause));
    }
    sync_folder(dir);
    free(draft);
    free(path);
    free(file);
}
