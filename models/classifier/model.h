/* The network, how far its training has come, and its file. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { IMAGE_SIDE = 28, PIXELS = IMAGE_SIDE * IMAGE_SIDE, HIDDEN = 256, CLASSES = 10 };

#define PIXEL_SCALE (1.0F / 255)

typedef struct {
    float hidden_weight[PIXELS][HIDDEN];
    float hidden_bias[HIDDEN];
    float output_weight[HIDDEN][CLASSES];
    float output_bias[CLASSES];
} parameters;

/* All that an exact resume needs, laid out as in the file. */
typedef struct {
    parameters weights;
    parameters velocity;
    uint64_t epochs; /* finished */
    uint64_t steps;
    uint64_t samples; /* seen in the unfinished epoch */
    double loss_sum;  /* over those samples */
} model;

enum { MODEL_FILE_BYTES = 1629304 };

void model_initialise(model *m, uint64_t seed);
/* Takes a model from a file's bytes, which are aligned as malloc's. Returns NULL, or what is wrong
 * with them. */
const char *model_decode(model *m, const void *bytes, size_t size);
void model_load(model *m, const char *path);
/* Writes dir/name whole or not at all. */
void model_save(const model *m, const char *dir, const char *name);
