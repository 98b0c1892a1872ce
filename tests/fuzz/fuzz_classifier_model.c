/* The input as a whole model file, and as the start of one that has the right size. */
#include "../../models/classifier/model.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static model m;
    static _Alignas(max_align_t) uint8_t padded[MODEL_FILE_BYTES];
    if (!model_decode(&m, data, size) && size != MODEL_FILE_BYTES)
        abort();
    size_t head = size < sizeof padded ? size : sizeof padded;
    memcpy(padded, data, head);
    model_decode(&m, padded, sizeof padded);
    memset(padded, 0, head);
    return 0;
}
