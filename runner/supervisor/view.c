/* What duties read of the supervisor, and the few things that they tell it. */
#include "base/str.h"
#include "os/clock.h"
#include "supervisor/internal.h"

const run *supervisor_run(const supervisor *sup) {
    return &sup->run;
}

const run_state *supervisor_state(const supervisor *sup) {
    return &sup->run.state;
}

const settings *supervisor_settings(const supervisor *sup) {
    return sup->settings;
}

const settings *supervisor_resolved(const supervisor *sup) {
    return sup->resolved;
}

supervisor_phase supervisor_phase_of(const supervisor *sup) {
    return sup->phase;
}

const attempt_report *supervisor_report(const supervisor *sup) {
    return &sup->report;
}

supervisor_reading supervisor_reading_of(const supervisor *sup) {
    return (supervisor_reading){.attempt = feed_attempt(sup->feed),
                                .offset = feed_offset(sup->feed),
                                .behind = sup->reading_behind,
                                .inherited = sup->inherited_attempt,
                                .read_until = sup->log_read};
}

const score_progress *supervisor_progress(const supervisor *sup) {
    return &sup->progress;
}

double supervisor_exact_score(const supervisor *sup, opt_real epoch, opt_int step, double value) {
    return score_sources_exact(feed_sources(sup->feed), epoch, step, value);
}

const supervisor_activity *supervisor_activity_of(const supervisor *sup) {
    return &sup->activity;
}

bool supervisor_is_stopping(const supervisor *sup) {
    return sup->stopping != NULL;
}

const char *supervisor_job_tag(const supervisor *sup) {
    return sup->job_tag;
}

int64_t supervisor_number(const supervisor *sup) {
    return sup->folder.number;
}

reservation *supervisor_reservation(const supervisor *sup) {
    return sup->reservation;
}

const run_summary *supervisor_last_summary(const supervisor *sup) {
    return &sup->folder.summary;
}

void supervisor_saw_activity(supervisor *sup, bool saving) {
    sup->activity.last = clock_steady();
    if (saving)
        sup->activity.checkpoint_grew = sup->activity.last;
}

void supervisor_saw_checkpoint(supervisor *sup, const char *path, double written) {
    str_replace(&sup->activity.saved, path);
    sup->activity.saved_at = written;
}

void supervisor_resume_from(supervisor *sup, const char *path) {
    str_replace(&sup->resume_from, path);
}

const char *supervisor_resuming_from(const supervisor *sup) {
    return sup->resume_from;
}

void supervisor_warn_late(supervisor *sup, const char *format, ...) {
    AUTO_BUFFER text = {0};
    va_list args;
    va_start(args, format);
    buffer_vaddf(&text, format, args);
    va_end(args);
    strvec_add(sup->last_warnings, text.data);
}
