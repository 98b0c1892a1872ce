#include "remote/move/former.h"

#include "base/str.h"
#include "catalog/catalog.h"
#include "control/hold.h"
#include "os/file.h"
#include "run/events.h"
#include "status/outputs.h"
#include "store/store.h"

/* Opens the one at that place of the offer's lineage, if it is here and has moved away. */
static bool open_former(const arrival *a, size_t index, run *r) {
    const json_t *former =
        json_array_get(json_object_get(json_object_get(a->offer, "manifest"), "lineage"), index);
    AUTO_FREE char *id = jsonx_dup_text(former, "id");
    return id && store_has_run(id) && run_open(r, id, NULL) &&
           str_equal(hold_identity(r).hex, jsonx_word(former, "identity")) &&
           r->state.move.stage == MOVE_LEFT;
}

static size_t lineage_length(const arrival *a) {
    return json_array_size(json_object_get(json_object_get(a->offer, "manifest"), "lineage"));
}

bool former_used_folder(const arrival *a, const char *dir) {
    for (size_t i = 0; i < lineage_length(a); i++) {
        AUTO_RUN r = {0};
        AUTO_CATALOG c = {0};
        if (open_former(a, i, &r))
            catalog_read(&r, &c);
        if (strvec_contains(&c.folders, dir))
            return true;
    }
    return false;
}

static void list_own(const run *r, strvec *paths) {
    AUTO_CATALOG c = {0};
    AUTO_OBSERVATION seen = {0};
    catalog_read(r, &c);
    outputs_observe(r, &seen);
    for (const catalog_entry *e = c.entries; c.count && e < c.entries + c.count; e++)
        if (e->attempt > 0 && catalog_is_at(&c, e, PLACE_ORIGINAL))
            checkpoint_list_files(e->path, paths);
    for (size_t i = 0; i < seen.file_count; i++) {
        struct stat info;
        if (observed_file_is_written(&seen.files[i]) && observed_file_stands(&seen.files[i]) &&
            lstat(seen.files[i].path, &info) == 0 && file_modified(&info) <= r->state.ended.value)
            strvec_add(paths, seen.files[i].path);
    }
}

void former_list_files(const arrival *a, strvec *paths) {
    for (size_t i = 0; i < lineage_length(a); i++) {
        AUTO_RUN r = {0};
        if (open_former(a, i, &r))
            list_own(&r, paths);
    }
}

bool former_give_up(const arrival *a, json_t *stamps, errinfo *err) {
    for (size_t i = 0; json_array_size(stamps) && i < lineage_length(a); i++) {
        AUTO_RUN r = {0};
        if (open_former(a, i, &r) &&
            !hold_record(&r, hold_version(&r).hex,
                         events_move(MOVE_LEFT, r.state.move.key, r.state.reason, stamps), err))
            return false;
    }
    return true;
}
