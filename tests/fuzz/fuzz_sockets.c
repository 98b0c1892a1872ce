/* The input is a table of /proc/net, in which the socket 4711 is looked for. */
#include "image/internal.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = str_ndup((const char *)data, size);
    AUTO_STRVEC table = {0};
    strvec_split(&table, text, "\n");
    assert(sockets_tcp_state(&table, 4711) == NOT_TCP || strstr(text, " 4711"));
    const char *path = sockets_unix_path(&table, 4711);
    AUTO_FREE char *ending = path ? str_format(" 4711 %s", path) : NULL;
    assert(!path || (*path && strstr(text, ending)));
    return 0;
}
