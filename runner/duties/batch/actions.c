#include "duties/batch/actions.h"

#include "base/str.h"
#include "cluster/batch.h"
#include "os/disk.h"
#include "os/path.h"
#include "os/random.h"
#include "reserve/faults.h"

bool job_record(supervisor *sup, job_history *jobs, json_t *event) {
    bool written = supervisor_record(sup, event, true);
    jobs_refresh(jobs, supervisor_run(sup)->dir);
    return written;
}

static bool write_script(const supervisor *sup, const sched_ops *ops, const char *tag,
                         const char *path, sched_script *script, errinfo *err) {
    AUTO_FREE char *folder = path_parent(path);
    return batch_write_script(supervisor_resolved(sup), ops, supervisor_run(sup)->dir, tag, script,
                              err) &&
           disk_make_dirs(folder, DISK_PRIVATE_DIR, err) &&
           disk_write_file(path, script->text.data, script->text.length, DISK_PRIVATE, DISK_DURABLE,
                           err);
}

/* A run is better off on a node whose GPU has failed it than on none. */
static sched_outcome submit_to_sound_nodes(supervisor *sup, const sched_ops *ops,
                                           sched_submission job, sched_ref *ref, errinfo *err) {
    AUTO_STRVEC failed = {0};
    faults_list_hosts(supervisor_run(sup)->id, &failed);
    AUTO_FREE char *hosts = strvec_join(&failed, ", ");
    if (failed.count && sched_can_avoid_hosts(ops)) {
        job.avoided = &failed;
        sched_outcome outcome = sched_submit(ops, &job, ref, err);
        if (outcome == SCHED_ACCEPTED)
            supervisor_note(sup, NOTE_INFO, "the next job keeps off %s, where a GPU failed", hosts);
        if (outcome != SCHED_REJECTED || sched_blame_in(err->text) != SCHED_BLAMES_JOB)
            return outcome;
        job.avoided = NULL;
    }
    sched_outcome outcome = sched_submit(ops, &job, ref, err);
    if (failed.count && outcome == SCHED_ACCEPTED)
        supervisor_note(sup, NOTE_WARNING, "the next job cannot keep off %s, where a GPU failed",
                        hosts);
    return outcome;
}

static sched_outcome submit(supervisor *sup, job_history *jobs, const char *after, sched_ref *ref,
                            errinfo *err) {
    AUTO_SCRIPT script = {0};
    AUTO_FREE char *path = jobs_path(supervisor_run(sup)->dir, ref->tag, "sh");
    AUTO_FREE char *dir = settings_path(supervisor_resolved(sup), "trainer.dir");
    const sched_ops *ops = batch_scheduler(supervisor_settings(sup), err);
    if (!ops || !write_script(sup, ops, ref->tag, path, &script, err))
        return SCHED_REJECTED;
    if (!job_record(sup, jobs, events_job_intended(ref->tag, sched_name(ops)))) {
        error_fail(err, "cannot record the job in %s, so none was submitted",
                   supervisor_run(sup)->dir);
        return SCHED_REJECTED;
    }
    sched_outcome outcome = submit_to_sound_nodes(
        sup, ops, (sched_submission){path, &script.directives, dir, .after = after}, ref, err);
    if (outcome == SCHED_UNCERTAIN) {
        sched_job found = {.ref = *ref};
        sched_query(ops, &found, 1);
        *ref = found.ref;
    }
    return *ref->id ? SCHED_ACCEPTED : outcome;
}

sched_outcome job_submit(supervisor *sup, job_history *jobs, const char *after) {
    errinfo err = {0};
    sched_ref ref = {0};
    sched_make_tag(ref.tag, supervisor_run(sup)->id, random_bits());
    AUTO_FREE char *predecessor = str_dup(after);
    sched_outcome outcome = submit(sup, jobs, predecessor, &ref, &err);
    if (outcome == SCHED_UNCERTAIN) {
        supervisor_note(sup, NOTE_WARNING, "%s; the job is looked for under its name, %s", err.text,
                        ref.tag);
    } else if (outcome == SCHED_REJECTED) {
        job_record(sup, jobs, events_job_refused(ref.tag, err.text, err.kind == ERROR_USAGE));
    } else {
        job_record(sup, jobs, events_job_submitted(ref.tag, ref.id, ref.cluster));
        supervisor_note(sup, NOTE_INFO, "submitted job %s%s%s", ref.id,
                        predecessor ? " to follow job " : "", predecessor ? predecessor : "");
    }
    return outcome;
}

bool job_conclude(supervisor *sup, job_history *jobs, const char *tag, sched_cause reported) {
    jobs_refresh(jobs, supervisor_run(sup)->dir);
    const run_job *over = jobs_tagged(jobs, tag);
    job_verdict verdict =
        jobs_judge(supervisor_run(sup)->dir, jobs, over, reported, supervisor_settings(sup));
    if (verdict.status != RUN_QUEUED) {
        supervisor_end(sup, verdict.status, verdict.failure, verdict.text);
        return false;
    }
    supervisor_note(sup, NOTE_INFO, "%s; the run goes on", verdict.text);
    return true;
}

/* The last goes first, or it would start when the one before it is cancelled. */
void job_cancel_others(supervisor *sup, job_history *jobs) {
    jobs_refresh(jobs, supervisor_run(sup)->dir);
    for (size_t i = jobs->count; i > 0; i--) {
        const run_job *other = &jobs->items[i - 1];
        sched_job found = {.ref = other->ref};
        errinfo err = {0};
        if (other->closed || str_equal(other->ref.tag, supervisor_job_tag(sup)))
            continue;
        if (!*found.ref.id)
            sched_query(other->ops, &found, 1);
        if (*found.ref.id && !sched_cancel(other->ops, &found.ref, &err)) {
            if (jobs_inquire(supervisor_run(sup)->dir, other).phase != SCHED_ENDED)
                supervisor_note(sup, NOTE_WARNING, "%s; if it starts, it will exit at once",
                                err.text);
            return;
        }
    }
}

static bool all_ranks_succeeded(const attempt_report *report) {
    const rank_report *verdict = attempt_verdict(report, NULL);
    return verdict && run_exit_is_success(verdict->exit_code);
}

void job_bury_attempt(supervisor *sup) {
    const run_attempt *last = run_state_last_attempt(supervisor_state(sup));
    if (!last || last->decided)
        return;
    if (!all_ranks_succeeded(supervisor_report(sup)))
        supervisor_stop(sup, STOP_JOB_ENDING, "its job ended");
    supervisor_abandon_attempt(sup);
}
