/* Another host's offer of a run: no name in it may lead outside the run's folders. */
#include "os/path.h"
#include "remote/move/fields.h"
#include "remote/move/layout.h"

#include <string.h>

static void check(const char *path) {
    AUTO_FREE char *parts = path ? path_join(path, "end") : NULL;
    if (parts && (!path_below(parts, "/here") || strstr(parts, "/../")))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_JSON *offered = jsonx_parse((const char *)data, size, NULL);
    AUTO_FREE char *former_id = jsonx_dup_text(offered, "id");
    areas here = {.id = "job-2", .former_id = former_id};
    for (area i = 0; i < AREA_COUNT; i++)
        here.folders[i] = here.real[i] = "/here";
    AUTO_LAYOUT l = {0};
    AUTO_PIECE p = {0};
    piece_from_json(json_object_get(offered, "piece"), 0, &p, NULL);
    if (!layout_name(&l, &here, offered, NULL))
        return 0;
    for (size_t i = 0; i < l.count; i++) {
        check(l.files[i].path);
        check(l.files[i].part);
        check(l.files[i].link);
    }
    for (size_t i = 0; i < l.catalog.count; i++) {
        AUTO_FREE char *location = catalog_location(&l.catalog, &l.catalog.entries[i]);
        AUTO_FREE char *copy = catalog_copy_path(&l.catalog, &l.catalog.entries[i]);
        check(location);
        check(copy);
    }
    return 0;
}
