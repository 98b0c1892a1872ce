#include "status/status.h"

#include "base/str.h"
#include "base/units.h"
#include "catalog/survey.h"
#include "history/feed.h"
#include "os/clock.h"
#include "os/file.h"
#include "run/events.h"
#include "run/outcome.h"
#include "run/policy.h"
#include "run/volumes.h"
#include "status/energy_totals.h"
#include "status/job_query.h"
#include "store/index.h"
#include "store/store.h"

#include <math.h>
#include <string.h>

enum { UNSUPERVISED_TAIL = 256 << 10, KEEPER_START_SECONDS = 1 };

static bool heartbeat_is_fresh(const run_summary *s) {
    return s->updated.known && clock_now() - s->updated.value < HEARTBEAT_PATIENCE;
}

static proc_ref writer_of(const run_summary *s) {
    AUTO_JSON *stored =
        s->supervisor ? jsonx_parse(s->supervisor, strlen(s->supervisor), NULL) : NULL;
    return proc_ref_from_json(stored);
}

static bool is_believable(const run_summary *s) {
    if (run_status_has_ended(s->status))
        return true;
    if (s->job_id)
        return false;
    proc_ref supervisor = writer_of(s);
    return proc_probe(&supervisor) != PROC_GONE && heartbeat_is_fresh(s);
}

static void set_status(run_summary *s, run_status status, char *reason) {
    s->status = status;
    free(s->reason);
    s->reason = reason;
}

/* Brings the scores up to date from the end of the log, whatever its size. */
static void read_latest_scores(run_summary *s, const run *r, const settings *resolved) {
    AUTO_FREE char *log = store_log_path(r->dir, s->attempt.value, 0, 0);
    AUTO_BUFFER tail = {0};
    outcome_read_tail(log, UNSUPERVISED_TAIL, &tail);
    score_options options = feed_options(resolved);
    options.metric = options.metric ? options.metric : s->metric;
    AUTO(score_reader_free) score_reader *reader = score_reader_new(&options, NULL);
    if (!reader)
        return;
    score_reader_feed(reader, 0, buffer_text(&tail), tail.length);
    score_progress now = score_reader_progress(reader);
    if (!now.format)
        return;
    opt_real earlier = s->best;
    summary_take_progress(s, &now);
    if (earlier.known && (!now.best.known || (earlier.value > now.best.value) == now.maximise))
        s->best = earlier;
}

static char *location_of(const catalog *c, const catalog_entry *entry) {
    return entry ? catalog_location(c, entry) : NULL;
}

/* The trainer has gone on saving. */
static void find_latest_checkpoint(run_summary *s, run *r) {
    AUTO_CATALOG found = {0};
    if (run_volumes_hang(r) || !catalog_read_current(r, &found, NULL))
        return;
    const catalog_entry *latest = catalog_latest(&found);
    free(s->checkpoint);
    s->checkpoint = location_of(&found, latest);
    s->checkpoint_written = latest ? known_real(latest->shape.modified) : (opt_real){0};
    free(s->best_checkpoint);
    s->best_checkpoint = location_of(&found, catalog_best(&found));
}

/* With nobody to restart it, the attempt's end is the run's. */
static void infer_ending(run_summary *s, run *r, const attempt_report *report) {
    if (run_state_open_attempt(&r->state)) {
        AUTO_JSON *exited = outcome_event(r, report, NULL);
        run_state_apply(&r->state, exited);
    }
    const run_attempt *last = run_state_last_attempt(&r->state);
    policy_decision decision = policy_decide(&r->state, &(policy_rules){0});
    if (decision.action != POLICY_END) {
        AUTO_BUFFER text = {0};
        policy_describe_exit(last, &text);
        set_status(s, RUN_LOST, buffer_take(&text));
        return;
    }
    set_status(s, decision.ending, decision.text[0] ? str_dup(decision.text) : NULL);
    str_replace(&s->failure, decision.failure);
    s->exit_code = last->exit_code;
    s->ended = last->exit_code.known ? last->ended : (opt_real){0};
}

/* A keeper whose supervisor died right after starting it has yet to report. */
static proc_life await_keeper(const run *r, attempt_report *report) {
    const run_attempt *last = run_state_last_attempt(&r->state);
    while (report->node_count && !report->nodes[0].keeper.pid &&
           fabs(clock_now() - last->started) < KEEPER_START_SECONDS) {
        clock_sleep(0.01);
        attempt_report_refresh(report, r->dir, last);
    }
    return attempt_life(report);
}

static bool is_unreadable(const attempt_report *report) {
    const node_report *node = report->nodes;
    return node->in_doubt && (!node->keeper.pid || proc_shares_boot(&node->keeper));
}

static void derive_unsupervised(run_summary *s, run *r, attempt_report *report) {
    const run_attempt *last = run_state_last_attempt(&r->state);
    if (run_is_sweep(r)) {
        set_status(s, RUN_LOST,
                   str_format("its controller died; `runner resume %s` goes on with it", r->id));
        return;
    }
    if (!last || last->decided) {
        set_status(s, RUN_LOST,
                   str_format("its supervisor died before the trainer was started; `runner resume "
                              "%s` starts it",
                              r->id));
        return;
    }
    find_latest_checkpoint(s, r);
    /* As for the owner: probe first, and then read what the dead have written. */
    proc_life life = attempt_life(report);
    attempt_report_refresh(report, r->dir, last);
    if (life == PROC_GONE)
        life = await_keeper(r, report);
    if (life == PROC_GONE)
        infer_ending(s, r, report);
    else if (life == PROC_ELSEWHERE && is_unreadable(report))
        set_status(s, RUN_UNKNOWN, str_format("its keeper's records in %s cannot be read", r->dir));
    else if (life == PROC_ELSEWHERE)
        set_status(s, RUN_UNKNOWN, str_format("its trainer is on %s, unsupervised", s->host));
    else
        set_status(
            s, s->status,
            str_format("its supervisor is gone; `runner resume %s` adopts the trainer", r->id));
    AUTO_SETTINGS *resolved = run_resolved_settings(r, NULL);
    if (resolved)
        read_latest_scores(s, r, resolved);
    s->eta = (opt_real){0};
}

/* The summary may also be an earlier owner's. */
static bool is_silent(const run_summary *s, const proc_ref *owner) {
    proc_ref writer = writer_of(s);
    return writer.pid == owner->pid && writer.start == owner->start && !heartbeat_is_fresh(s);
}

/* Its owner lives but is frozen or cannot write, so the figures are old. */
static void admit_silence(run_summary *s, const run *r) {
    if (run_volumes_hang(r))
        set_status(s, s->status, str_dup("waiting: " RUN_VOLUMES_SILENT));
    else
        set_status(s, s->status,
                   str_format("its supervisor has written nothing for %s; can %s be written?",
                              units_duration(clock_now() - s->updated.value).text, r->dir));
    s->eta = (opt_real){0};
}

static void derive_from_events(run_summary *s, run *r) {
    int64_t owners = 0;
    proc_ref owner;
    proc_ref creator = proc_ref_from_json(json_object_get(r->manifest, "creator"));
    proc_life creator_life = proc_probe(&creator);
    proc_life life = run_owner_life(r, &owners, &owner);
    if (!owners) {
        owner = creator;
        life = creator_life;
    }
    AUTO_REPORT report = {0};
    if (run_state_last_attempt(&r->state))
        attempt_report_refresh(&report, r->dir, run_state_last_attempt(&r->state));
    bool had_summary = s->id != NULL;
    summary_take_state(s, r);
    run_energy_summarise(r, s);
    if (run_status_has_ended(s->status) || life == PROC_ALIVE) {
        AUTO_SETTINGS *resolved = had_summary ? NULL : run_resolved_settings(r, NULL);
        if (resolved && s->attempt.known)
            read_latest_scores(s, r, resolved);
        if (!run_status_has_ended(s->status) && is_silent(s, &owner))
            admit_silence(s, r);
    } else if (life == PROC_GONE) {
        derive_unsupervised(s, r, &report);
    } else if (!heartbeat_is_fresh(s)) {
        double since = s->updated.known ? s->updated.value : s->created.value;
        set_status(s, RUN_UNKNOWN,
                   str_format("no word from %s for %s; after %s of that, `runner resume`, `stop` "
                              "and `rm` check once more and take it for dead",
                              owner.host, units_duration(clock_now() - since).text,
                              units_duration(HEARTBEAT_PATIENCE).text));
        s->eta = (opt_real){0};
    }
    summary_take_nodes(s, &r->state, &report);
}

static bool read_status(int runs_fd, const char *id, run_summary *s, job_query *query) {
    char path[300];
    *s = (run_summary){0};
    if (strlen(id) + sizeof "/summary" > sizeof path)
        return false;
    memcpy(stpcpy(path, id), "/summary", sizeof "/summary");
    if (summary_read(runs_fd, path, s) && str_equal(s->id, id) && is_believable(s))
        return true;
    errinfo err;
    AUTO_RUN r = {0};
    if (run_open(&r, id, &err)) {
        if (!job_query_add(query, &r, s))
            derive_from_events(s, &r);
        return true;
    }
    summary_free(s);
    if (!store_has_run(id))
        return false;
    s->id = str_dup(id);
    set_status(s, RUN_UNKNOWN, str_dup(err.text));
    return true;
}

static int open_runs_folder(void) {
    AUTO_FREE char *runs = store_run_dir("");
    return file_open(runs, NULL);
}

bool status_of_run(const char *id, run_summary *summary) {
    AUTO_CLOSE int runs_fd = open_runs_folder();
    summary_free(summary);
    job_query query = {0};
    bool found = read_status(runs_fd, id, summary, &query);
    job_query_finish(&query);
    return found;
}

static int compare_newest_first(const void *a, const void *b) {
    const run_summary *p = a;
    const run_summary *q = b;
    if (p->created.value != q->created.value)
        return p->created.value < q->created.value ? 1 : -1;
    return str_compare_natural(q->id, p->id);
}

summary_list status_of_each(const strvec *ids) {
    AUTO_CLOSE int runs_fd = open_runs_folder();
    summary_list list = {.items = mem_alloc(ids->count, sizeof *list.items), .count = ids->count};
    job_query query = {0};
    for (size_t i = 0; i < ids->count; i++)
        read_status(runs_fd, ids->items[i], &list.items[i], &query);
    job_query_finish(&query);
    return list;
}

summary_list status_of_these(const strvec *ids) {
    summary_list list = status_of_each(ids);
    list.count = 0;
    for (size_t i = 0; i < ids->count; i++)
        if (list.items[i].id)
            list.items[list.count++] = list.items[i];
    qsort(list.items, list.count, sizeof *list.items, compare_newest_first);
    return list;
}

static bool list_ids(status_scope scope, strvec *ids, errinfo *err) {
    bool listed = scope == STATUS_ALL || !index_exists()
                      ? store_list(ids)
                      : index_read(INDEX_ACTIVE, ids) &&
                            (scope != STATUS_RECENT || index_read(INDEX_ENDED, ids));
    int error = errno;
    if (listed && ids->count)
        return true;
    if (!store_check_home(err))
        return false;
    AUTO_FREE char *home = store_home();
    errno = error;
    return listed || error_system(err, "cannot read the runs in %s", home);
}

bool status_is_complete(const summary_list *list, errinfo *err) {
    return !list->trouble || error_fail(err, "%s", list->trouble);
}

summary_list status_of_runs(status_scope scope) {
    AUTO_STRVEC ids = {0};
    errinfo err;
    bool listed = list_ids(scope, &ids, &err);
    summary_list list = status_of_these(&ids);
    if (!listed || (list.count < ids.count && !store_check_home(&err)))
        list.trouble = str_dup(err.text);
    size_t kept = 0;
    for (size_t i = 0; scope == STATUS_ACTIVE && i < list.count; i++) {
        if (run_status_has_ended(list.items[i].status))
            summary_free(&list.items[i]);
        else
            list.items[kept++] = list.items[i];
    }
    if (scope == STATUS_ACTIVE)
        list.count = kept;
    return list;
}

static void add_trial(void *ids, const json_t *event) {
    AUTO_FREE char *id = jsonx_dup_text(event, "id");
    if (id && events_kind(event) == EVENT_TRIAL && store_has_run(id))
        strvec_add(ids, id);
}

bool status_list_trials(const char *id, strvec *ids) {
    AUTO_RUN r = {0};
    if (!run_open(&r, id, NULL) || !run_is_sweep(&r))
        return false;
    owner_read(r.dir, "events", &(owner_cursor){0}, add_trial, ids);
    return true;
}

void summary_list_free(summary_list *list) {
    for (size_t i = 0; i < list->count; i++)
        summary_free(&list->items[i]);
    free(list->items);
    free(list->trouble);
    *list = (summary_list){0};
}

bool status_in_full(run *r, run_summary *summary, errinfo *err) {
    if (!status_of_run(r->id, summary))
        return error_fail(err, "%s has just been removed", r->id);
    run_refresh(r);
    const run_attempt *open = run_state_open_attempt(&r->state);
    if (open && run_status_has_ended(summary->status)) {
        AUTO_REPORT report = {0};
        attempt_report_refresh(&report, r->dir, open);
        AUTO_JSON *exited = outcome_event(r, &report, NULL);
        run_state_apply(&r->state, exited);
    }
    return true;
}
