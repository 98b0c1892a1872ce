#include "run/events.h"

#include "base/str.h"
#include "store/journal.h"

static const char *const kind_names[] = {
    [EVENT_RESUMED] = "resumed",
    [EVENT_AFTER] = "after",
    [EVENT_WAITING] = "waiting",
    [EVENT_PLACED] = "placed",
    [EVENT_ATTEMPT] = "attempt",
    [EVENT_STOPPING] = "stopping",
    [EVENT_EXITED] = "exited",
    [EVENT_DECIDED] = "decided",
    [EVENT_PAUSING] = "pausing",
    [EVENT_PAUSED] = "paused",
    [EVENT_UNPAUSED] = "unpaused",
    [EVENT_NOTE] = "note",
    [EVENT_TAKEN] = "taken",
    [EVENT_REPLY] = "reply",
    [EVENT_ENDED] = "ended",
    [EVENT_RELEASED] = "released",
    [EVENT_VOLUME] = "volume",
    [EVENT_OUTAGE] = "outage",
    [EVENT_MOVE] = "move",
    [EVENT_SIZED] = "sized",
    [EVENT_DAMAGE] = "damage",
    [EVENT_FOLDER] = "folder",
    [EVENT_CHOSEN] = "chosen",
    [EVENT_CONTINUED] = "continued",
    [EVENT_CHECKPOINT] = "checkpoint",
    [EVENT_LATEST] = "latest",
    [EVENT_JOB_INTENDED] = "job_intended",
    [EVENT_JOB_SUBMITTED] = "job_submitted",
    [EVENT_JOB_REFUSED] = "job_refused",
    [EVENT_JOB_STARTED] = "job_started",
    [EVENT_JOB_ENDING] = "job_ending",
    [EVENT_JOB_CLOSED] = "job_closed",
    [EVENT_RELAY] = "relay",
    [EVENT_TRIAL] = "trial",
    [EVENT_RUNG] = "rung",
    [EVENT_SETTLED] = "settled",
};

event_kind events_kind(const json_t *event) {
    const char *name = jsonx_word(event, "e");
    for (size_t kind = EVENT_UNKNOWN + 1; kind < COUNT_OF(kind_names); kind++)
        if (str_equal(name, kind_names[kind]))
            return (event_kind)kind;
    return EVENT_UNKNOWN;
}

static json_t *begin(event_kind kind) {
    return journal_record(kind_names[kind]);
}

static json_t *about(event_kind kind, const char *key, const char *text) {
    json_t *event = begin(kind);
    jsonx_set_text(event, key, text);
    return event;
}

static void set_flag(json_t *event, const char *key, bool is_set) {
    if (is_set)
        jsonx_set(event, key, json_true());
}

json_t *events_resumed(const strvec *assignments) {
    json_t *event = begin(EVENT_RESUMED);
    jsonx_set(event, "assignments", jsonx_texts(assignments));
    return event;
}

json_t *events_after(const run_link *link) {
    json_t *event = begin(EVENT_AFTER);
    run_link_add_to(link, event);
    return event;
}

json_t *events_note(note_level level, const char *text) {
    json_t *event = about(EVENT_NOTE, "level", note_level_name(level));
    jsonx_set_text(event, "text", text);
    return event;
}

json_t *events_taken(const char *request_name) {
    return about(EVENT_TAKEN, "request", request_name);
}

json_t *events_reply(const char *request_name, bool ok, const char *text) {
    json_t *event = about(EVENT_REPLY, "request", request_name);
    jsonx_set(event, "ok", json_boolean(ok));
    jsonx_set_text(event, "text", text);
    return event;
}

json_t *events_ended(run_status status, const char *failure, const char *reason) {
    json_t *event = about(EVENT_ENDED, "state", run_status_name(status));
    jsonx_set_text(event, "reason", reason);
    jsonx_set_text(event, "failure", failure);
    return event;
}

json_t *events_released(void) {
    return begin(EVENT_RELEASED);
}

json_t *events_volume(const char *dir, const char *volume, const char *host) {
    json_t *event = about(EVENT_VOLUME, "dir", dir);
    jsonx_set_text(event, "volume", volume);
    jsonx_set_text(event, "host", host);
    return event;
}

json_t *events_outage(const char *text) {
    return about(EVENT_OUTAGE, "text", text);
}

json_t *events_sized(int64_t slice) {
    json_t *event = begin(EVENT_SIZED);
    jsonx_set_int(event, "slice", slice);
    return event;
}

json_t *events_move(move_stage stage, const char *key, const char *text, json_t *shared) {
    json_t *event = about(EVENT_MOVE, "stage", move_stage_name(stage));
    jsonx_set_text(event, "key", key);
    jsonx_set_text(event, "text", text);
    json_object_set(event, "shared", shared);
    return event;
}

json_t *events_waiting(const char *why) {
    return about(EVENT_WAITING, "why", why);
}

json_t *events_placed(const placement *nodes, const char *ticket) {
    json_t *event = about(EVENT_PLACED, "ticket", ticket);
    jsonx_set(event, "nodes", placement_to_json(nodes));
    return event;
}

json_t *events_attempt(int64_t number, const char *checkpoint, opt_int batch_size,
                       size_t mpi_ranks) {
    json_t *event = begin(EVENT_ATTEMPT);
    jsonx_set_int(event, "number", number);
    jsonx_set_text(event, "checkpoint", checkpoint);
    set_flag(event, "unproved", checkpoint != NULL);
    jsonx_set(event, "batch_size", jsonx_int(batch_size));
    if (mpi_ranks)
        jsonx_set_int(event, "mpi_ranks", (int64_t)mpi_ranks);
    return event;
}

json_t *events_stopping(stop_motive why, const char *text, bool requeue) {
    json_t *event = about(EVENT_STOPPING, "why", stop_motive_name(why));
    jsonx_set_text(event, "text", text);
    set_flag(event, "requeue", requeue);
    return event;
}

json_t *events_exited(const attempt_exit *how) {
    json_t *event = begin(EVENT_EXITED);
    if (how->time.known)
        jsonx_set_real(event, "t", how->time.value);
    else
        jsonx_set(event, "printed", jsonx_real(how->printed));
    jsonx_set(event, "code", jsonx_int(how->code));
    jsonx_set_int(event, "signal", how->signal);
    if (how->clock_step != 0)
        jsonx_set_real(event, "clock_step", how->clock_step);
    jsonx_set_text(event, "cause", how->cause);
    jsonx_set_text(event, "evidence", how->evidence);
    set_flag(event, "unstarted", how->unstarted);
    set_flag(event, "unfinished", how->unfinished);
    set_flag(event, "ordered", how->ordered);
    return event;
}

json_t *events_decided(const char *action, const char *text, const strvec *changes, double delay) {
    json_t *event = about(EVENT_DECIDED, "action", action);
    jsonx_set_text(event, "text", text);
    jsonx_set(event, "changes", jsonx_texts(changes));
    jsonx_set_real(event, "delay", delay);
    return event;
}

json_t *events_pausing(void) {
    return begin(EVENT_PAUSING);
}

json_t *events_paused(const char *text, pid_t pid, const char *yielded) {
    json_t *event = about(EVENT_PAUSED, "text", text);
    jsonx_set_int(event, "pid", pid);
    jsonx_set_text(event, "yielded", yielded);
    return event;
}

json_t *events_unpaused(void) {
    return begin(EVENT_UNPAUSED);
}

json_t *events_folder(const char *dir) {
    return about(EVENT_FOLDER, "dir", dir);
}

json_t *events_chosen(int64_t serial) {
    json_t *event = begin(EVENT_CHOSEN);
    jsonx_set_int(event, "serial", serial);
    return event;
}

json_t *events_continued(const char *checkpoint) {
    return about(EVENT_CONTINUED, "checkpoint", checkpoint);
}

json_t *events_checkpoint(int64_t serial) {
    json_t *event = begin(EVENT_CHECKPOINT);
    jsonx_set_int(event, "serial", serial);
    return event;
}

json_t *events_latest(const char *checkpoint, opt_real written, const char *best) {
    json_t *event = about(EVENT_LATEST, "checkpoint", checkpoint);
    jsonx_set(event, "written", jsonx_real(written));
    jsonx_set_text(event, "best", best);
    return event;
}

json_t *events_job_intended(const char *tag, const char *scheduler) {
    json_t *event = about(EVENT_JOB_INTENDED, "tag", tag);
    jsonx_set_text(event, "scheduler", scheduler);
    return event;
}

json_t *events_job_submitted(const char *tag, const char *id, const char *cluster) {
    json_t *event = about(EVENT_JOB_SUBMITTED, "tag", tag);
    jsonx_set_text(event, "id", id);
    jsonx_set_text(event, "cluster", cluster);
    return event;
}

json_t *events_job_refused(const char *tag, const char *text, bool usage) {
    json_t *event = about(EVENT_JOB_REFUSED, "tag", tag);
    jsonx_set_text(event, "text", text);
    set_flag(event, "usage", usage);
    return event;
}

json_t *events_job_started(const char *tag, const char *id) {
    json_t *event = about(EVENT_JOB_STARTED, "tag", tag);
    jsonx_set_text(event, "id", id);
    return event;
}

json_t *events_job_ending(const char *tag, const char *cause) {
    json_t *event = about(EVENT_JOB_ENDING, "tag", tag);
    jsonx_set_text(event, "cause", cause);
    return event;
}

json_t *events_job_closed(const char *tag) {
    return about(EVENT_JOB_CLOSED, "tag", tag);
}

json_t *events_relay(const proc_ref *process) {
    json_t *event = begin(EVENT_RELAY);
    jsonx_set(event, "process", proc_ref_to_json(process));
    return event;
}

json_t *events_trial(const char *id, int64_t point, const strvec *values, bool again) {
    json_t *event = about(EVENT_TRIAL, "id", id);
    jsonx_set_int(event, "point", point);
    jsonx_set(event, "values", jsonx_texts(values));
    set_flag(event, "again", again);
    return event;
}

json_t *events_rung(const char *id, int64_t rung, const char *metric, double value, bool cut) {
    json_t *event = about(EVENT_RUNG, "id", id);
    jsonx_set_int(event, "rung", rung);
    jsonx_set_text(event, "metric", metric);
    jsonx_set_real(event, "value", value);
    set_flag(event, "cut", cut);
    return event;
}

json_t *events_settled(const char *id, run_status state, bool refused) {
    json_t *event = about(EVENT_SETTLED, "id", id);
    jsonx_set_text(event, "state", run_status_name(state));
    set_flag(event, "refused", refused);
    return event;
}
