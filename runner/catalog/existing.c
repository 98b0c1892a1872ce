#include "catalog/existing.h"

#include "base/str.h"
#include "os/path.h"
#include "store/store.h"

/* With checkpoint.dir = models, the default folders of other runs lie inside this run's. */
static bool belongs_to_another(const void *run_id, const char *path) {
    AUTO_FREE char *home = store_home();
    const char *name = path_name(path);
    return str_equal(path, home) || (!str_equal(name, run_id) && store_has_run(name));
}

bool ckpt_scan_folder(const settings *resolved, const char *run_id, checkpoint_listing *listing,
                      errinfo *err) {
    AUTO_FREE char *dir = settings_path(resolved, "checkpoint.dir");
    scan_options options = {settings_text(resolved, "checkpoint.pattern"), belongs_to_another,
                            run_id};
    return checkpoint_scan(dir, &options, listing, err);
}

bool ckpt_refuse_existing(const char *dir, size_t count, const char *newest, errinfo *err) {
    AUTO_FREE char *shown = path_for_display(dir);
    error_usage(err, "%s already holds %zu checkpoint%s (newest: %s)", shown, count,
                count == 1 ? "" : "s", newest);
    return error_hint(err, "Set checkpoint.existing = resume to continue from there, or archive to "
                           "start afresh, or choose another checkpoint.dir.");
}

bool ckpt_check_existing(const settings *resolved, char **resume_from, errinfo *err) {
    AUTO_FREE char *dir = settings_path(resolved, "checkpoint.dir");
    AUTO_LISTING found = {0};
    *resume_from = NULL;
    if (!ckpt_scan_folder(resolved, NULL, &found, err))
        return false;
    if (found.count && settings_is(resolved, "checkpoint.existing", "fail"))
        return ckpt_refuse_existing(dir, found.count, found.items[found.count - 1].name, err);
    if (!settings_is(resolved, "checkpoint.existing", "resume"))
        return true;
    for (size_t i = found.count; i > 0 && !*resume_from; i--) {
        AUTO_FREE char *path = path_join(dir, found.items[i - 1].name);
        if (str_ends_with(path, ".gz") || checkpoint_verify_path(path, 0).verdict != VERDICT_BROKEN)
            *resume_from = TAKE(path);
    }
    return true;
}
