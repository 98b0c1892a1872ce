#include "store/retry.h"

#include "os/clock.h"
#include "os/file.h"
#include "os/outage.h"

#include <errno.h>

enum { MOST_RETRIES = 3 };

bool retry_is_worthwhile(int *tries) {
    bool may_pass = errno == ESTALE || errno == EIO || errno == ETIMEDOUT;
    if (!may_pass || *tries == MOST_RETRIES)
        return false;
    clock_sleep(0.05 * ++*tries);
    return true;
}

bool retry_read_file(const char *path, size_t limit, buffer *out, errinfo *err) {
    size_t start = out->length;
    uint64_t failures = outage_count();
    for (int tries = 0; !file_read(path, limit, out, err); buffer_truncate(out, start))
        if (!retry_is_worthwhile(&tries))
            return false;
    outage_make_good(failures);
    return true;
}
