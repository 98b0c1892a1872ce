#include "cli/filter.h"

#include "base/str.h"
#include "cli/subjects.h"
#include "run/labels.h"
#include "store/store.h"

bool filter_is_given(const cli_args *args) {
    return cli_flag(args, "tag") || cli_flag(args, "state");
}

static bool has_tag(const char *id, const char *tag) {
    AUTO_FREE char *dir = store_run_dir(id);
    AUTO_LABELS labels = labels_read(dir);
    return strvec_contains(&labels.tags, tag);
}

static bool matches(const run_summary *s, const strvec *tags, const strvec *states) {
    if (states->count && !strvec_contains(states, run_status_name(s->status)))
        return false;
    for (size_t i = 0; i < tags->count; i++)
        if (!has_tag(s->id, tags->items[i]) && !(s->sweep && has_tag(s->sweep, tags->items[i])))
            return false;
    return true;
}

/* An empty value, as from an unset variable, must not pick every run for `rm`. */
static bool read_values(const cli_args *args, const char *name, strvec *values, errinfo *err) {
    if (cli_flag(args, name))
        strvec_split(values, cli_value(args, name), ",");
    return !cli_flag(args, name) || values->count || error_usage(err, "--%s needs a value", name);
}

bool filter_apply(const cli_args *args, summary_list *runs, errinfo *err) {
    AUTO_STRVEC tags = {0};
    AUTO_STRVEC states = {0};
    if (!read_values(args, "tag", &tags, err) || !read_values(args, "state", &states, err))
        return false;
    for (size_t i = 0; i < states.count; i++)
        if (!str_equal(run_status_name(run_status_parse(states.items[i])), states.items[i]))
            return error_usage(err,
                               "there is no state '%s'; choose from queued, running, paused, "
                               "finished, failed, stopped, lost and unknown",
                               states.items[i]);
    size_t kept = 0;
    for (size_t i = 0; i < runs->count; i++) {
        if (matches(&runs->items[i], &tags, &states))
            runs->items[kept++] = runs->items[i];
        else
            summary_free(&runs->items[i]);
    }
    runs->count = kept;
    return true;
}

bool filter_resolve(const cli_args *args, strvec *ids, errinfo *err) {
    AUTO_STRVEC named = {0};
    if (args->words.count && !subjects_resolve(&args->words, &named, err))
        return false;
    if (args->words.count && !filter_is_given(args)) {
        strvec_extend(ids, &named);
        return true;
    }
    AUTO_STRVEC members = {0};
    subjects_expand(&named, &members);
    AUTO_SUMMARY_LIST runs = named.count ? status_of_these(&members) : status_of_runs(STATUS_ALL);
    if (!filter_apply(args, &runs, err))
        return false;
    /* A sweep stands for all its trials, so its state must not pick those in another. */
    for (size_t i = 0; i < runs.count; i++)
        if (!runs.items[i].kind || !cli_flag(args, "state"))
            strvec_add(ids, runs.items[i].id);
    return true;
}
