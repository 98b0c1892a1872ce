/* The same bytes as a manifest, as git's index, and as ignore rules with a path on the last line.
 */
#include "snapshot/ignore.h"
#include "snapshot/manifest.h"
#include "snapshot/tracked.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER manifest = {0};
    AUTO_BUFFER again = {0};
    AUTO_CODE_SNAPSHOT s = {0};
    buffer_add_text(&manifest, "runner-snapshot 1\n");
    buffer_add_repeated(&manifest, "a", size ? 64 : 0);
    buffer_add(&manifest, data, size);
    if (snapshot_parse(manifest.data, manifest.length, &s, NULL)) {
        snapshot_format(&s, &again);
        if (again.length != manifest.length || memcmp(again.data, manifest.data, again.length) != 0)
            abort();
    }
    AUTO_STRVEC paths = {0};
    tracked_parse(data, size, &paths);
    tracked_has(&paths, "a/b");
    AUTO_FREE char *text = str_ndup((const char *)data, size);
    const char *last = strrchr(text, '\n');
    AUTO(ignore_free) ignore_list rules = {0};
    ignore_parse(&rules, text);
    ignore_match(&rules, last ? last + 1 : "a/b", size % 2);
    ignore_leads_into(&rules, last ? last + 1 : "a/b");
    return 0;
}
