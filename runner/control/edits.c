#include "control/edits.h"

#include "base/str.h"
#include "catalog/survey.h"
#include "control/code.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"
#include "snapshot/kinds.h"
#include "snapshot/take.h"

#include <inttypes.h>

typedef enum { EDIT_READ, EDIT_EARLY, EDIT_LATE, EDIT_HARMLESS } edit_kind;

static const char *const outcomes[] = {
    [EDIT_READ] = ", and it read the new version",
    [EDIT_EARLY] = ", just after its start, so it may have read either version",
    [EDIT_LATE] = ", which matters only if it read that afterwards",
};

/* Only the time of a file's latest change is known; there may have been others before. */
static edit_kind judge(const observation *seen, const run_attempt *attempt, const char *path,
                       const struct stat *info) {
    double edited = (double)info->st_ctim.tv_sec + (double)info->st_ctim.tv_nsec / 1e9;
    double started_up = attempt->started + EDITS_STARTUP_SECONDS;
    const observed_read *read = observe_find_read(seen, attempt->number, path);
    if (observe_find(seen, path) || (attempt->ended.known && edited > attempt->ended.value))
        return EDIT_HARMLESS;
    if (read && read->last.time > edited + FILE_TIME_LAG)
        return EDIT_READ;
    if (kind_of_file(path) != KIND_SOURCE && !observe_may_miss_read(seen, path) &&
        (!read || (read->last.time < started_up && edited > started_up)))
        return EDIT_HARMLESS;
    return edited > started_up ? EDIT_LATE : EDIT_EARLY;
}

/* A file that is as it was may have been otherwise meanwhile, as with another branch. */
static void sort_edits(const run *r, const run_code *code, strvec by_kind[]) {
    const run_attempt *attempt = run_state_last_attempt(&r->state);
    AUTO_STRVEC changed = {0};
    AUTO_OBSERVATION seen = {0};
    snapshot_list_changed(&code->files, code->root, &changed);
    for (size_t i = 0, next = 0; i < code->files.count; i++) {
        const char *name = code->files.entries[i].path;
        bool differs = next < changed.count && str_equal(name, changed.items[next]);
        AUTO_FREE char *path = path_join(code->root, name);
        struct stat info;
        next += differs;
        if (lstat(path, &info) != 0 || (!differs && file_modified(&info) <= attempt->started) ||
            (!differs && file_modified(&info) > clock_now()))
            continue;
        if (!seen.attempt)
            catalog_observe(r, attempt->number, &seen);
        strvec_add(&by_kind[judge(&seen, attempt, path, &info)], name);
    }
}

void edits_admit(const run *r, const settings *resolved, strvec *warnings, char **note) {
    AUTO_FREE char *dir = settings_path(resolved, "trainer.dir");
    AUTO_RUN_CODE code = {0};
    strvec by_kind[EDIT_HARMLESS + 1] = {0};
    if (code_load(resolved, dir, &code, NULL))
        sort_edits(r, &code, by_kind);
    for (edit_kind kind = 0; kind <= EDIT_HARMLESS; kind++) {
        if (kind != EDIT_HARMLESS && by_kind[kind].count) {
            AUTO_FREE char *names = code_name_files(&by_kind[kind]);
            char *text =
                str_format("%s changed while attempt %" PRId64 " ran in the project%s", names,
                           run_state_last_attempt(&r->state)->number, outcomes[kind]);
            if (kind == EDIT_LATE)
                *note = text;
            else
                strvec_adopt(warnings, text);
        }
        strvec_free(&by_kind[kind]);
    }
}
