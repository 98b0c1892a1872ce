#include "run/displaced.h"

#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "store/store.h"

static char *displacement_mark(const run *r, const run_attempt *attempt) {
    AUTO_FREE char *dir = store_attempt_dir(r->dir, attempt->number);
    return path_join(dir, "displaced");
}

opt_real run_displaced_at(const run *r) {
    const run_attempt *last = run_state_last_attempt(&r->state);
    AUTO_FREE char *mark = last ? displacement_mark(r, last) : NULL;
    struct stat info;
    return mark && stat(mark, &info) == 0 ? known_real(file_modified(&info)) : (opt_real){0};
}

/* Whoever settles that attempt would take all that is new for its work, and might prune it. */
bool run_displace(const run *other, errinfo *err) {
    const run_attempt *last = run_state_last_attempt(&other->state);
    AUTO_FREE char *mark = last && !last->decided ? displacement_mark(other, last) : NULL;
    return !mark || file_exists(mark) || disk_touch(mark, err);
}
