#include "run/exclusive.h"

#include "base/str.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "run/duty.h"
#include "run/look.h"
#include "store/index.h"
#include "store/store.h"

typedef struct {
    const char *id;
    double created;
    const settings *resolved;
    bool moves_in; /* it is about to start, and is not only being checked */
} applicant;

static char *place_of(const settings *resolved, const char *key) {
    AUTO_FREE char *path = settings_path(resolved, key);
    return path ? path_canonical(path) : NULL;
}

static bool has_precedence(const char *other_id, double created) {
    AUTO_SUMMARY other = {0};
    return look_at_run(other_id, &other) && !run_status_has_ended(other.status) &&
           (other.status != RUN_QUEUED || other.created.value < created);
}

static char *displacement_mark(const run *r, const run_attempt *attempt) {
    AUTO_FREE char *dir = store_attempt_dir(r->dir, attempt->number);
    return path_join(dir, "displaced");
}

opt_real exclusive_displaced_at(const run *r) {
    const run_attempt *last = run_state_last_attempt(&r->state);
    AUTO_FREE char *mark = last ? displacement_mark(r, last) : NULL;
    struct stat info;
    return mark && stat(mark, &info) == 0 ? known_real(file_modified(&info)) : (opt_real){0};
}

/* Whoever settles that attempt would take all that is new for its work, and might prune it. */
static bool displace(const run *other, errinfo *err) {
    const run_attempt *last = run_state_last_attempt(&other->state);
    AUTO_FREE char *mark = last && !last->decided ? displacement_mark(other, last) : NULL;
    return !mark || file_exists(mark) || disk_touch(mark, err);
}

static bool check_key(const applicant *who, const char *key, errinfo *err) {
    AUTO_FREE char *own = place_of(who->resolved, key);
    /* Spares most runs the search: nobody uses a folder of this run's name before it exists. */
    if (!own || (str_equal(path_name(own), who->id) && !file_exists(own)))
        return true;
    AUTO_STRVEC active = {0};
    index_read(INDEX_ACTIVE, &active);
    for (size_t i = 0; i < active.count; i++) {
        AUTO_RUN other = {0};
        if (str_equal(active.items[i], who->id) || !run_open(&other, active.items[i], NULL) ||
            run_is_sweep(&other))
            continue;
        AUTO_SETTINGS *theirs = run_resolved_settings(&other, NULL);
        AUTO_FREE char *place = theirs ? place_of(theirs, key) : NULL;
        if (!str_equal(place, own))
            continue;
        if (has_precedence(other.id, who->created))
            return error_usage(err,
                               "%s is using %s as its %s\n  Wait for it to end, stop it, or give "
                               "this run another %s.",
                               other.id, own, key, key);
        if (who->moves_in && str_equal(key, "checkpoint.dir") && !displace(&other, err))
            return false;
    }
    return true;
}

static bool check(const applicant *who, errinfo *err) {
    return check_key(who, "trainer.configFile", err) && check_key(who, "checkpoint.dir", err);
}

bool exclusive_check(const char *id, double created, const settings *resolved, errinfo *err) {
    return check(&(applicant){id, created, resolved, .moves_in = false}, err);
}

/* `train` has checked already; this catches a `resume`, and two runs created at one moment. */
static bool prepare(void *self, supervisor *sup) {
    (void)self;
    errinfo err;
    double created = jsonx_get_real(sup->run.manifest, "created").value;
    if (!check(&(applicant){sup->run.id, created, sup->resolved, .moves_in = true}, &err))
        supervisor_end(sup, RUN_FAILED, NULL, err.text);
    return true;
}

const duty duty_exclusive = {.prepare = prepare};
