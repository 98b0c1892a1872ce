#include "control/exclusive.h"

#include "base/str.h"
#include "os/file.h"
#include "os/path.h"
#include "run/displaced.h"
#include "status/status.h"
#include "store/index.h"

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
    return status_of_run(other_id, &other) && !run_status_has_ended(other.status) &&
           (other.status != RUN_QUEUED || other.created.value < created);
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
        if (who->moves_in && str_equal(key, "checkpoint.dir") && !run_displace(&other, err))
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

bool exclusive_take(const char *id, double created, const settings *resolved, errinfo *err) {
    return check(&(applicant){id, created, resolved, .moves_in = true}, err);
}
