#include "cluster/jobs.h"

#include "base/str.h"
#include "os/clock.h"
#include "run/events.h"
#include "store/store.h"

#include <math.h>
#include <stdio.h>

run_job *jobs_tagged(const job_history *jobs, const char *tag) {
    for (size_t i = jobs->count; i > 0; i--)
        if (str_equal(jobs->items[i - 1].ref.tag, tag))
            return &jobs->items[i - 1];
    return NULL;
}

run_job *jobs_current(const job_history *jobs) {
    for (size_t i = 0; i < jobs->count; i++)
        if (!jobs->items[i].closed)
            return &jobs->items[i];
    return NULL;
}

run_job *jobs_last_started(const job_history *jobs) {
    for (size_t i = jobs->count; i > 0; i--)
        if (jobs->items[i - 1].owner > 0)
            return &jobs->items[i - 1];
    return NULL;
}

size_t jobs_open_count(const job_history *jobs) {
    size_t open = 0;
    for (size_t i = 0; i < jobs->count; i++)
        open += !jobs->items[i].closed;
    return open;
}

bool jobs_refusal_may_pass(const job_history *jobs) {
    return sched_blame_in(jobs->refusal.text) != SCHED_BLAMES_JOB;
}

static void add_job(job_history *jobs, const json_t *event) {
    const sched_ops *ops = sched_named(jsonx_word(event, "scheduler"));
    if (!ops)
        return;
    run_job *added = ARRAY_ADD(jobs->items, jobs->count);
    added->ops = ops;
    added->intended = jsonx_get_real(event, "t").value;
    added->submitter = jobs->cursor.owner;
    STR_COPY(added->ref.tag, jsonx_word(event, "tag"));
    jobs->refusal = (errinfo){0};
}

static void apply_to_job(job_history *jobs, run_job *entry, event_kind kind, const json_t *event) {
    if (json_object_get(event, "id"))
        STR_COPY(entry->ref.id, jsonx_word(event, "id"));
    if (kind == EVENT_JOB_SUBMITTED) {
        STR_COPY(entry->ref.cluster, jsonx_word(event, "cluster"));
    } else if (kind == EVENT_JOB_STARTED) {
        entry->owner = jobs->cursor.owner;
        entry->advanced = entry->closed = false;
        entry->cause = SCHED_CAUSE_UNKNOWN;
        jobs->fruitless++;
    } else if (kind == EVENT_JOB_ENDING) {
        entry->cause = sched_cause_named(jsonx_word(event, "cause"));
    } else if (kind == EVENT_JOB_CLOSED || kind == EVENT_JOB_REFUSED) {
        entry->closed = true;
    }
}

void jobs_apply(void *context, const json_t *event) {
    job_history *jobs = context;
    event_kind kind = events_kind(event);
    if (kind == EVENT_JOB_REFUSED) {
        AUTO_FREE char *text = jsonx_dup_text(event, "text");
        STR_COPY(jobs->refusal.text, text);
        jobs->refusal.kind = jsonx_get_flag(event, "usage") ? ERROR_USAGE : ERROR_FAILED;
    }
    if (kind == EVENT_JOB_INTENDED) {
        add_job(jobs, event);
    } else if (json_object_get(event, "tag")) {
        run_job *entry = jobs_tagged(jobs, jsonx_word(event, "tag"));
        if (entry)
            apply_to_job(jobs, entry, kind, event);
    } else if (kind == EVENT_LATEST && jsonx_get_flag(event, "further")) {
        run_job *entry = jobs_last_started(jobs);
        if (entry)
            entry->advanced = true;
        jobs->fruitless = 0;
    } else if (kind == EVENT_RELAY) {
        jobs->relay = proc_ref_from_json(json_object_get(event, "process"));
    } else if (kind == EVENT_ENDED) {
        for (size_t i = 0; i < jobs->count; i++) {
            jobs->items[i].left_over = !jobs->items[i].closed && jobs->items[i].owner == 0;
            jobs->items[i].closed = true;
        }
        jobs->fruitless = 0;
    } else if (kind == EVENT_RESUMED) {
        jobs->refusal = (errinfo){0};
    }
}

void jobs_refresh(job_history *jobs, const char *run_dir) {
    owner_read(run_dir, "events", &jobs->cursor, jobs_apply, jobs);
}

void jobs_free(job_history *jobs) {
    free(jobs->items);
    *jobs = (job_history){0};
}

char *jobs_path(const char *run_dir, const char *tag, const char *suffix) {
    return str_format("%s/jobs/%s.%s", run_dir, tag, suffix);
}

void jobs_summarise(const job_history *jobs, run_summary *summary) {
    const run_job *shown = jobs_current(jobs);
    shown = shown ? shown : jobs_last_started(jobs);
    if (!shown && jobs->count > 0)
        shown = &jobs->items[0];
    str_replace(&summary->job_id, shown && *shown->ref.id ? shown->ref.id : NULL);
}

bool jobs_is_in_flight(const char *run_dir, const run_job *entry) {
    if (*entry->ref.id)
        return false;
    AUTO_FREE char *claim = owner_journal_path(run_dir, "owner", entry->submitter);
    AUTO_JSON *stored = store_read_json(claim, NULL);
    proc_ref submitter = proc_ref_from_json(stored);
    proc_life life = proc_probe(&submitter);
    if (life == PROC_ELSEWHERE)
        return clock_now() < entry->intended + 2 * SCHED_SUBMIT_TIMEOUT;
    /* sbatch or qsub outlives a submitter that is killed. */
    AUTO_FREE char *script = jobs_path(run_dir, entry->ref.tag, "sh");
    return life == PROC_ALIVE || proc_any_has_argument(script);
}

double jobs_silence(const char *run_dir) {
    AUTO_SUMMARY summary = {0};
    bool supervised = summary_load(run_dir, &summary) && summary.supervisor;
    return supervised ? clock_now() - summary.updated.value : INFINITY;
}

void jobs_weigh_answer(const char *run_dir, const run_job *entry, sched_job *seen) {
    proc_ref owner;
    if (seen->phase != SCHED_ENDED || seen->cause != SCHED_CAUSE_UNKNOWN || entry->owner == 0 ||
        owner_latest(run_dir, &owner) != entry->owner || proc_probe(&owner) != PROC_ELSEWHERE ||
        jobs_silence(run_dir) > HEARTBEAT_PATIENCE)
        return;
    seen->phase = SCHED_UNANSWERED;
    snprintf(seen->reason, sizeof seen->reason,
             "it knows no job %.40s, which has just reported from %s", entry->ref.id, owner.host);
}

sched_job jobs_inquire(const char *run_dir, const run_job *entry) {
    bool in_flight = jobs_is_in_flight(run_dir, entry);
    sched_job seen = {.ref = entry->ref};
    sched_query(entry->ops, &seen, 1);
    jobs_weigh_answer(run_dir, entry, &seen);
    if (in_flight && !*seen.ref.id)
        seen.phase = SCHED_UNANSWERED;
    return seen;
}
