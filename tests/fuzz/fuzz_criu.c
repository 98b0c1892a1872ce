/* The input is what CRIU printed before it failed. */
#include "image/internal.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *said = str_ndup((const char *)data, size);
    AUTO_BUFFER quoted = {0};
    criu_quote_errors(said, &quoted);
    assert(!strchr(buffer_text(&quoted), '\n'));
    assert(quoted.length <= 3 * size && (!quoted.length || strstr(said, "Error (")));
    return 0;
}
