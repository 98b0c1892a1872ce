/* The input is a line of a memory map, and an image's manifest. */
#include "image/internal.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *line = str_ndup((const char *)data, size);
    mapping m;
    if (mapping_parse(line, &m)) {
        assert(m.path >= line && m.path <= line + strlen(line));
        assert(!mapping_is_file(&m) || *m.path == '/');
    }
    AUTO_JSON *manifest = jsonx_parse((const char *)data, size, NULL);
    const json_t *host = json_object_get(manifest, "host");
    assert(host_matches(host, host, NULL));
    assert(files_size(manifest) >= 0);
    return 0;
}
