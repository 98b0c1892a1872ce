#include "status/find.h"

#include "base/str.h"
#include "status/status.h"
#include "store/index.h"
#include "store/store.h"
#include "text/naming.h"

#include <string.h>

static char *newest_run(errinfo *err) {
    AUTO_STRVEC started = {0};
    index_read(INDEX_STARTED, &started);
    for (size_t i = 0; i < started.count; i++)
        if (store_has_run(started.items[i]))
            return str_dup(started.items[i]);
    AUTO_SUMMARY_LIST all = status_of_runs(STATUS_ALL);
    if (!status_is_complete(&all, err))
        return NULL;
    if (all.count)
        return str_dup(all.items[0].id);
    error_usage(err, "there are no runs yet; `runner train CONFIG` starts one");
    return NULL;
}

static void explain_unknown_run(const char *word, errinfo *err) {
    AUTO_STRVEC ids = {0};
    store_list(&ids);
    strvec_sort_natural(&ids);
    const char *near = NULL;
    /* Two changes turn any short word into any other. */
    size_t least = strlen(word) > 4 ? 2 : 1;
    for (size_t i = 0; i < ids.count; i++) {
        const char *id = ids.items[i];
        const char *dash = strrchr(id, '-');
        AUTO_FREE char *name = str_ndup(id, dash ? (size_t)(dash - id) : strlen(id));
        size_t distance = str_edit_distance(word, strchr(word, '-') ? id : name);
        if (distance <= least && store_has_run(id)) {
            least = distance;
            near = id;
        }
    }
    error_usage(err, "there is no run '%s'", word);
    if (near)
        error_hint(err, "Did you mean %s%s? `runner status --all` lists the runs.", naming_prefix(),
                   near);
    else
        error_hint(err, "`runner status --all` lists the runs.");
}

char *run_resolve(const char *word, errinfo *err) {
    if (!store_check_home(err))
        return NULL;
    if (!word)
        return newest_run(err);
    char *id = store_has_run(word) ? str_dup(word) : store_newest_named(word);
    if (!id && store_check_home(err))
        explain_unknown_run(word, err);
    return id;
}

bool run_find(run *r, const char *word, errinfo *err) {
    AUTO_FREE char *id = run_resolve(word, err);
    return id && run_open(r, id, err);
}

bool run_find_training(run *r, const char *word, errinfo *err) {
    if (!run_find(r, word, err))
        return false;
    if (!run_is_sweep(r))
        return true;
    AUTO_SUMMARY sweep = {0};
    AUTO_STRVEC trials = {0};
    status_of_run(r->id, &sweep);
    if (sweep.leader && store_has_run(sweep.leader))
        strvec_add(&trials, sweep.leader);
    else
        status_list_trials(r->id, &trials);
    if (!trials.count)
        return error_fail(err, "the sweep %s has no trial yet", r->id);
    run_close(r);
    return run_open(r, trials.items[trials.count - 1], err);
}
