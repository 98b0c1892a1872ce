#include "run/events.h"

#include "store/journal.h"

json_t *events_note(note_level level, const char *text) {
    json_t *event = journal_record("note");
    jsonx_set_text(event, "level", note_level_name(level));
    jsonx_set_text(event, "text", text);
    return event;
}

json_t *events_reply(const char *request_name, bool ok, const char *text) {
    json_t *event = journal_record("reply");
    jsonx_set_text(event, "request", request_name);
    jsonx_set(event, "ok", json_boolean(ok));
    jsonx_set_text(event, "text", text);
    return event;
}

json_t *events_resumed(const strvec *assignments) {
    json_t *event = journal_record("resumed");
    jsonx_set(event, "assignments", jsonx_texts(assignments));
    return event;
}

json_t *events_ended(run_status status, const char *failure, const char *reason) {
    json_t *event = journal_record("ended");
    jsonx_set_text(event, "state", run_status_name(status));
    jsonx_set_text(event, "reason", reason);
    jsonx_set_text(event, "failure", failure);
    return event;
}
