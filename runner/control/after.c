#include "control/after.h"

#include "base/str.h"
#include "control/given.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "run/events.h"
#include "status/find.h"
#include "status/status.h"
#include "store/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The second is for a run whose state only its scheduler knows. */
static const double CHECK_SECONDS = 0.25, QUERY_SECONDS = 30;

static const char *const placeholders[] = {
    [GIVEN_BEST] = "${after.best}", [GIVEN_LATEST] = "${after.checkpoint}"};

/* Whether `id` is that run, or one that it waits for. */
static bool leads_to(const char *from, const char *id, strvec *seen) {
    AUTO_RUN r = {0};
    AUTO_STRVEC earlier = {0};
    if (str_equal(from, id))
        return true;
    if (strvec_contains(seen, from) || !run_open(&r, from, NULL))
        return false;
    strvec_add(seen, from);
    AUTO_SETTINGS *s = run_settings(&r, NULL);
    if (s && run_link_is_pending(&r.state.after, s))
        settings_list(s, AFTER_KEY, &earlier);
    for (size_t i = 0; i < earlier.count; i++)
        if (leads_to(earlier.items[i], id, seen))
            return true;
    return false;
}

/* ALIAS:ID will do on that host. */
static char *resolve_here(const settings *s, const char *word, errinfo *err) {
    const char *colon = strrchr(word, ':');
    AUTO_FREE char *alias = colon ? str_ndup(word, (size_t)(colon - word)) : NULL;
    if (!alias || settings_is(s, SETTINGS_ALIAS_KEY, alias))
        return run_resolve(colon ? colon + 1 : word, err);
    error_usage(err, "a run waits only for runs of its own host; start it with --host %s", alias);
    return NULL;
}

char *after_resolve(const settings *s, const char *id, errinfo *err) {
    AUTO_STRVEC words = {0};
    AUTO_STRVEC seen = {0};
    AUTO_BUFFER ids = {0};
    strvec_split(&words, settings_text(s, AFTER_KEY), ", \t");
    bool ok = words.count <= AFTER_MAX_RUNS ||
              error_usage(err, "it names more than the limit of %d runs", AFTER_MAX_RUNS);
    for (size_t i = 0; ok && i < words.count; i++) {
        AUTO_FREE char *other = resolve_here(s, words.items[i], err);
        ok = other && (!id || !leads_to(other, id, &seen) ||
                       error_usage(err, "%s would wait for itself", id));
        buffer_addf(&ids, "%s%s", i ? "," : "", ok ? other : "");
    }
    if (!ok)
        error_wrap(err, AFTER_KEY);
    return ok ? str_dup(buffer_text(&ids)) : NULL;
}

bool after_pin(settings *s, errinfo *err) {
    if (!settings_text(s, AFTER_KEY))
        return true;
    AUTO_FREE char *ids = after_resolve(s, NULL, err);
    return ids && settings_assign(s, AFTER_KEY, ids, SETTINGS_COMMAND_LINE, err);
}

static bool add_hold(const char *on, const char *name, errinfo *err) {
    AUTO_FREE char *dir = store_run_dir(on);
    AUTO_FREE char *folder = path_join(dir, "followers");
    AUTO_FREE char *path = path_join(folder, name);
    if (!store_has_run(on))
        return error_fail(err, "%s has been removed", on);
    return disk_make_dirs(folder, DISK_PRIVATE_DIR, err) && disk_touch(path, err);
}

bool after_hold(const settings *s, const char *id, errinfo *err) {
    AUTO_STRVEC ids = {0};
    settings_list(s, AFTER_KEY, &ids);
    for (size_t i = 0; i < ids.count; i++)
        if (!add_hold(ids.items[i], id, err))
            return false;
    return true;
}

static bool uses(const settings *s, const char *placeholder) {
    for (size_t i = 0; i < settings_count(s); i++)
        if (strstr(settings_entry_at(s, i).value, placeholder))
            return true;
    return false;
}

static bool give(const run *from, size_t which, const char *id, given_checkpoint *given,
                 errinfo *err) {
    if (!given_choose(from, which, given, err))
        return error_wrap(err, "%s has no value", placeholders[which]);
    AUTO_FREE char *hold = str_format("%s@%016" PRIx64, id, (uint64_t)given->stamp);
    return add_hold(from->id, hold, err);
}

/* Of a sweep, the checkpoints are its best trial's. */
static json_t *make_link(const run *r, const settings *s, const char *first, errinfo *err) {
    AUTO(run_link_free) run_link link = {.runs = str_dup(settings_text(s, AFTER_KEY))};
    AUTO_RUN from = {0};
    for (size_t i = 0; i < GIVEN_COUNT; i++) {
        if (!uses(s, placeholders[i]))
            continue;
        if (!from.id && !run_find_training(&from, first, err))
            return NULL;
        str_replace(&link.source, from.id);
        if (!give(&from, i, r->id, &link.given[i], err))
            return NULL;
    }
    return events_after(&link);
}

/* All trials start from the same checkpoint, whatever becomes of its run meanwhile. */
static json_t *inherit_link(const run *r, const settings *s) {
    const char *id = jsonx_word(r->manifest, "sweep");
    AUTO_RUN sweep = {0};
    return *id && run_open(&sweep, id, NULL) && !run_link_is_pending(&sweep.state.after, s)
               ? events_after(&sweep.state.after)
               : NULL;
}

static bool is_time_to_ask(after_watch *watch, const char *id) {
    AUTO_FREE char *dir = store_run_dir(id);
    AUTO_SUMMARY last = {0};
    if (summary_load(dir, &last) && last.job_id && !run_status_has_ended(last.status)) {
        if (clock_steady() < watch->next_query)
            return false;
        watch->next_query = clock_steady() + QUERY_SECONDS;
    }
    return true;
}

/* A run that only cannot be read now is `unknown`, and is waited for. */
static after_verdict ask(after_watch *watch, const char *id, errinfo *err) {
    AUTO_SUMMARY other = {0};
    if (!is_time_to_ask(watch, id))
        return AFTER_WAITS;
    if (!status_of_run(id, &other)) {
        error_fail(err, "%s has been removed", id);
        return store_check_home(NULL) ? AFTER_NEVER : AFTER_WAITS;
    }
    if (!run_status_has_ended(other.status))
        return AFTER_WAITS;
    error_fail(err, "%s %s%s", id, other.status == RUN_FAILED ? "" : "was ",
               run_status_name(other.status));
    return other.status == RUN_FINISHED ? AFTER_NOW : AFTER_NEVER;
}

after_verdict after_poll(after_watch *watch, const run *r, const settings *s, json_t **event) {
    AUTO_STRVEC ids = {0};
    AUTO_BUFFER awaited = {0};
    errinfo err = {.text = "that names no run"};
    if (clock_steady() < watch->next_check)
        return AFTER_WAITS;
    if ((*event = inherit_link(r, s)))
        return AFTER_NOW;
    settings_list(s, AFTER_KEY, &ids);
    bool is_possible = true;
    for (size_t i = 0; is_possible && i < ids.count; i++) {
        after_verdict verdict = ask(watch, ids.items[i], &err);
        is_possible = verdict != AFTER_NEVER;
        if (verdict == AFTER_WAITS)
            buffer_addf(&awaited, "%s%s", awaited.length ? ", " : "", ids.items[i]);
    }
    if (is_possible && awaited.length) {
        snprintf(watch->why, sizeof watch->why, "waiting for %s to finish", awaited.data);
        watch->next_check = clock_steady() + CHECK_SECONDS;
        return AFTER_WAITS;
    }
    *watch = (after_watch){0};
    if (is_possible && ids.count && (*event = make_link(r, s, ids.items[0], &err)))
        return AFTER_NOW;
    error_wrap(&err, "it did not start after %.200s", settings_text(s, AFTER_KEY));
    STR_COPY(watch->why, err.text);
    return AFTER_NEVER;
}

static char *follower_of(const char *hold) {
    return str_ndup(hold, strcspn(hold, "@"));
}

void after_list_holds(const char *run_dir, strvec *holds) {
    AUTO_FREE char *folder = path_join(run_dir, "followers");
    AUTO_STRVEC names = {0};
    if (file_exists(folder))
        file_list(folder, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *id = follower_of(names.items[i]);
        AUTO_FREE char *dir = store_run_dir(id);
        if (file_exists(dir))
            strvec_add(holds, names.items[i]);
    }
}

bool after_has_company(const run *r) {
    const char *runs = r->state.after.runs;
    AUTO_FREE char *first = str_ndup(runs, strcspn(runs, ","));
    AUTO_FREE char *dir = store_run_dir(first);
    AUTO_STRVEC holds = {0};
    after_list_holds(dir, &holds);
    for (size_t i = 0; i < holds.count; i++) {
        AUTO_FREE char *follower = follower_of(holds.items[i]);
        if (!str_equal(follower, r->id))
            return true;
    }
    return false;
}

bool after_holds_have(const strvec *holds, int64_t stamp) {
    char ending[24];
    snprintf(ending, sizeof ending, "@%016" PRIx64, (uint64_t)stamp);
    for (size_t i = 0; i < holds->count; i++)
        if (str_ends_with(holds->items[i], ending))
            return true;
    return false;
}

bool after_check_removal(const char *id, errinfo *err) {
    AUTO_FREE char *dir = store_run_dir(id);
    AUTO_STRVEC holds = {0};
    after_list_holds(dir, &holds);
    for (size_t i = 0; i < holds.count; i++) {
        AUTO_FREE char *follower = follower_of(holds.items[i]);
        AUTO_SUMMARY summary = {0};
        if (status_of_run(follower, &summary) && !run_status_has_ended(summary.status))
            return error_fail(err, "%s runs after %s and is %s; `runner stop %s` ends it first",
                              follower, id, run_status_name(summary.status), follower);
    }
    return true;
}
