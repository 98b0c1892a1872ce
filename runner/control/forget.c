#include "control/forget.h"

#include "control/after.h"
#include "control/code.h"
#include "control/config_file.h"
#include "control/write_off.h"
#include "os/clock.h"
#include "os/outage.h"
#include "run/volumes.h"
#include "status/status.h"
#include "store/store.h"

/* A supervisor that has just recorded the ending is about to let go. */
static bool is_let_go(run *r) {
    double deadline = clock_steady() + 5;
    while (run_owner_life(r, NULL, NULL) == PROC_ALIVE && clock_steady() < deadline)
        clock_sleep(0.01);
    return run_owner_life(r, NULL, NULL) != PROC_ALIVE;
}

static bool remove_folder(const char *id, forget_options options, errinfo *err) {
    AUTO_FREE char *dir = store_run_dir(id);
    AUTO_TREE tree = {0};
    if (options.removed) {
        checkpoint_tree_read(dir, &tree, NULL);
        removal_add(options.removed, dir, tree.shape.size);
    }
    if (!options.dry_run && !store_remove(id, err))
        return false;
    if (options.ids)
        strvec_add(options.ids, id);
    return true;
}

/* A checkpoint that only seems to be gone would outlive the record of whose it is. */
static bool remove_checkpoints(run *r, forget_options options, errinfo *err) {
    AUTO_REMOVAL unwanted = {0};
    uint64_t failures = outage_count();
    if (!run_volumes_check(r, false, NULL, err))
        return error_hint(err, "Try again when it is back, or leave out --checkpoints.");
    return catalog_remove_own(r, options.dry_run, options.removed ? options.removed : &unwanted,
                              err) &&
           (outage_count() == failures ||
            error_fail(err, "some checkpoints of %s could not be reached; try again", r->id));
}

bool run_forget(const char *id, forget_options options, strvec *warnings, errinfo *err) {
    AUTO_SUMMARY summary = {0};
    if (!options.dry_run && !run_write_off_if_silent(id, options.force, err))
        return false;
    if (!status_of_run(id, &summary))
        return true;
    if (summary.status == RUN_UNKNOWN && !options.force)
        return error_fail(err,
                          "%s may not have ended: %s\n  `runner rm --force %s` forgets it anyway.",
                          id, summary.reason, id);
    if (summary.status != RUN_UNKNOWN && !run_status_has_ended(summary.status))
        return error_fail(err, "%s is %s; `runner stop %s` ends it first", id,
                          run_status_name(summary.status), id);
    AUTO_RUN r = {0};
    if (!after_check_removal(id, err))
        return false;
    if (!run_open(&r, id, err))
        return options.force && remove_folder(id, options, err);
    if (!is_let_go(&r))
        return error_fail(err, "%s has a supervisor again; see `runner status %s`", id, id);
    AUTO_SETTINGS *resolved = run_resolved_settings(&r, NULL);
    /* A run that recorded its ending has put the file back, and another may have it by now. */
    if (resolved && !r.state.ended.known && !options.dry_run &&
        !config_file_restore(&r, resolved, warnings, err))
        return false;
    /* What a lost run wrote among its frozen code would otherwise stay hidden there. */
    if (!options.dry_run && !code_hand_back(r.dir, NULL, warnings, err) && !options.force)
        return false;
    if (options.checkpoints && !remove_checkpoints(&r, options, err))
        return false;
    if (resolved && !options.dry_run)
        code_remove_own_folder(resolved, id);
    return remove_folder(id, options, err);
}
