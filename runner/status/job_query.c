#include "status/job_query.h"

#include "base/str.h"
#include "base/units.h"
#include "cluster/batch.h"
#include "cluster/job_answers.h"
#include "os/clock.h"

#include <string.h>

struct job_sighting {
    run run;
    job_history jobs;
    run_summary *summary;
    bool in_flight;
};

PRINTF_LIKE(3, 4) static void show(run_summary *s, run_status status, const char *format, ...) {
    AUTO_BUFFER reason = {0};
    va_list args;
    va_start(args, format);
    buffer_vaddf(&reason, format, args);
    va_end(args);
    str_replace(&s->reason, reason.data);
    s->status = status;
    s->eta = (opt_real){0};
    if (status != RUN_UNKNOWN && status != RUN_PAUSED)
        s->pid = (opt_int){0};
}

/* The run needs a job, and has none that could submit one. */
static void show_need(run_summary *s, const job_history *jobs, const char *why) {
    proc_life relay = proc_probe(&jobs->relay);
    if (relay != PROC_GONE && jobs_refusal_may_pass(jobs))
        show(s, RUN_QUEUED, "it tries again until it gets a job; %.*s",
             (int)strcspn(jobs->refusal.text, "\n"), jobs->refusal.text);
    else if (relay == PROC_ALIVE)
        show(s, RUN_QUEUED, "%s; the login node is about to submit one", why);
    else if (relay == PROC_ELSEWHERE)
        show(s, RUN_UNKNOWN, "%s; the next is to come from %s, or from `runner resume %s`", why,
             jobs->relay.host, s->id);
    else
        show(s, RUN_LOST, "%s; `runner resume %s` goes on", why, s->id);
}

static bool awaits_next_job(run *r) {
    if (run_owner_life(r, NULL, NULL) != PROC_GONE || r->state.status != RUN_QUEUED)
        return false;
    AUTO_SETTINGS *s = run_settings(r, NULL);
    return s && batch_is_wanted(s);
}

bool job_query_add(job_query *query, run *r, run_summary *summary) {
    AUTO_JOBS jobs = {0};
    jobs_refresh(&jobs, r->dir);
    if (jobs.count == 0)
        return false;
    bool between_jobs = !jobs_current(&jobs) && awaits_next_job(r);
    jobs_refresh(&jobs, r->dir);
    jobs_summarise(&jobs, summary);
    const run_job *current = jobs_current(&jobs);
    run_refresh(r);
    if ((!current && !between_jobs) || run_status_has_ended(r->state.status))
        return false;
    summary_take_state(summary, r);
    if (!current) {
        show_need(summary, &jobs, "it has no job");
        return true;
    }
    *ARRAY_ADD(query->items, query->count) =
        (job_sighting){*r, jobs, summary, jobs_is_in_flight(r->dir, current)};
    *r = (run){0};
    jobs = (job_history){0};
    return true;
}

/* True if the run's own records have overtaken the scheduler's answer. */
static bool has_moved_on(job_sighting *sighting, const sched_job *seen) {
    run *r = &sighting->run;
    bool had_id = *jobs_current(&sighting->jobs)->ref.id;
    jobs_refresh(&sighting->jobs, r->dir);
    run_refresh(r);
    const run_job *current = jobs_current(&sighting->jobs);
    if (current && str_equal(current->ref.tag, seen->ref.tag) && had_id == !!*current->ref.id)
        return false;
    summary_free(sighting->summary);
    summary_load(r->dir, sighting->summary);
    summary_take_state(sighting->summary, r);
    jobs_summarise(&sighting->jobs, sighting->summary);
    return true;
}

static void show_ended_job(job_sighting *sighting, const sched_job *seen) {
    const run *r = &sighting->run;
    run_summary *s = sighting->summary;
    AUTO_SETTINGS *written = has_moved_on(sighting, seen) ? NULL : run_settings(r, NULL);
    if (!written)
        return;
    run_job over = *jobs_current(&sighting->jobs);
    over.ref = seen->ref;
    job_verdict verdict = jobs_judge(r->dir, &sighting->jobs, &over, seen->cause, written);
    const run_attempt *last = run_state_last_attempt(&r->state);
    if (last && !last->decided && last->motive == STOP_ASKED) {
        show(s, RUN_STOPPED, "%s", last->motive_text);
    } else if (verdict.status == RUN_QUEUED && jobs_open_count(&sighting->jobs) == 1) {
        show_need(s, &sighting->jobs, verdict.text);
    } else {
        show(s, verdict.status, "%s", verdict.text);
        str_replace(&s->failure, verdict.status == RUN_FAILED ? verdict.failure : NULL);
    }
}

static void show_living_job(const job_sighting *sighting, const sched_job *seen) {
    run_summary *s = sighting->summary;
    double silence = clock_now() - s->updated.value;
    bool supervised = jobs_current(&sighting->jobs)->owner > 0 && !sighting->run.state.released;
    if (!supervised)
        show(s, RUN_QUEUED, "job %s is %s", seen->ref.id,
             seen->phase == SCHED_RUNNING ? "starting" : "leaving its nodes");
    else if (s->updated.known && silence > HEARTBEAT_PATIENCE)
        show(s, RUN_UNKNOWN, "no word from job %s on %s for %s", seen->ref.id, s->host,
             units_duration(silence).text);
}

static void conclude(job_sighting *sighting, const sched_job *seen) {
    run_summary *s = sighting->summary;
    const char *id = seen->ref.id;
    if (*id)
        str_replace(&s->job_id, id);
    /* Slurm lists a submission that it refused as an ended job of the same name. */
    if (sighting->in_flight && (!*id || seen->phase == SCHED_ENDED))
        show(s, RUN_QUEUED, "its job is being submitted");
    else if (seen->phase == SCHED_UNANSWERED)
        show(s, RUN_UNKNOWN, "the scheduler does not answer: %s", seen->reason);
    else if (seen->phase == SCHED_WAITING)
        show(s, RUN_QUEUED, "job %s waits%s%s", id, *seen->reason ? ": " : "", seen->reason);
    else if (seen->phase == SCHED_SUSPENDED)
        show(s, RUN_PAUSED, "job %s is suspended by the scheduler", id);
    else if (seen->phase == SCHED_ENDED)
        show_ended_job(sighting, seen);
    else
        show_living_job(sighting, seen);
    if (s->status == RUN_QUEUED || run_status_has_ended(s->status))
        summary_take_nodes(s, &sighting->run.state, &(attempt_report){0});
}

void job_query_finish(job_query *query) {
    if (query->count == 0)
        return;
    AUTO_FREE job_question *questions = mem_alloc(query->count, sizeof *questions);
    for (size_t i = 0; i < query->count; i++)
        questions[i] = (job_question){.about = jobs_current(&query->items[i].jobs),
                                      .in_flight = query->items[i].in_flight};
    job_answers_get(questions, query->count);
    for (size_t i = 0; i < query->count; i++) {
        jobs_weigh_answer(query->items[i].run.dir, questions[i].about, &questions[i].answer);
        conclude(&query->items[i], &questions[i].answer);
        run_close(&query->items[i].run);
        jobs_free(&query->items[i].jobs);
    }
    mem_release(&query->items);
    query->count = 0;
}
