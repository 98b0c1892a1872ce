#include "view/run_detail.h"

#include "base/str.h"
#include "base/units.h"
#include "os/clock.h"
#include "os/path.h"
#include "run/policy.h"
#include "text/naming.h"
#include "text/quote.h"
#include "view/ending.h"
#include "view/profile.h"
#include "view/runs.h"
#include "view/table.h"

#include <inttypes.h>

enum { NOTES_SHOWN = 30 };

static void add_path(table *facts, const char *name, const char *path) {
    AUTO_FREE char *shown = path ? path_for_display(path) : NULL;
    table_add_fact(facts, name, shown);
}

static void describe_placement(const placement *where, buffer *out) {
    for (size_t n = 0; n < where->node_count; n++) {
        const placement_node *node = &where->nodes[n];
        buffer_addf(out, "%s%s", n ? "; " : "", node->host);
        for (size_t i = 0; i < node->gpu_count && placement_gpu_is_seen(&node->gpus[i]); i++)
            buffer_addf(out, "%s%" PRId64, i ? "," : " GPU ", node->gpus[i].index);
    }
}

static void add_origin(table *facts, const run *r, const attempt_spec *spec) {
    if (spec->argv.count) {
        AUTO_BUFFER command = {0};
        quote_shell_words(&command, &spec->argv);
        table_add_fact(facts, "command", command.data);
        add_path(facts, "in", spec->dir);
    }
    const json_t *git = json_object_get(r->manifest, "git");
    AUTO_FREE char *commit = str_format("%s%s", jsonx_word(git, "commit"),
                                        jsonx_get_flag(git, "modified") ? ", with changes" : "");
    table_add_fact(facts, "git commit", commit);
    add_path(facts, "run folder", r->dir);
}

static void add_energy(table *facts, const run_summary *s, opt_real joules) {
    AUTO_FREE char *text = str_format("%s%s", units_energy(joules.value).text,
                                      s->joules.known ? "" : " (Slurm's figure, for whole nodes)");
    table_add_fact(facts, "energy", joules.known ? text : NULL);
}

static void describe_best(const run_summary *s, const run_details *details, buffer *out) {
    if (!s->metric || !s->best.known)
        return;
    buffer_addf(out, "%s %s", s->metric, units_score(s->best).text);
    if (!s->best_checkpoint)
        return;
    buffer_addf(out, "; best checkpoint %s", path_name(s->best_checkpoint));
    if (details->best_by_trainer)
        buffer_add_text(out, " by the trainer's choice");
    if (details->best_score.known &&
        !str_equal(units_score(details->best_score).text, units_score(s->best).text))
        buffer_addf(out, ", with %s", units_score(details->best_score).text);
}

static void add_standing(table *facts, const run_summary *s, const run *r,
                         const run_details *details) {
    AUTO_BUFFER text = {0};
    describe_placement(&r->state.where, &text);
    if (s->pid.known)
        buffer_addf(&text, ", pid %" PRId64, s->pid.value);
    table_add_fact(facts, "on", text.length ? text.data : s->host);
    table_add_fact(facts, "job", s->job_id);
    buffer_truncate(&text, 0);
    nccl_describe(&details->nccl, &text);
    table_add_fact(facts, "NCCL", buffer_text(&text));
    table_add_fact(facts, "created", units_moment(s->created.value).text);
    buffer_truncate(&text, 0);
    runs_render_progress(s, &(view_style){0}, &text);
    table_add_fact(facts, "progress", buffer_text(&text));
    buffer_truncate(&text, 0);
    describe_best(s, details, &text);
    table_add_fact(facts, "best", buffer_text(&text));
    add_path(facts, "checkpoint", s->checkpoint);
    add_energy(facts, s, details->joules);
    AUTO_FREE char *finding = profile_sentence(&details->profile);
    table_add_fact(facts, "profile", profile_has_finding(&details->profile) ? finding : NULL);
}

/* What became of an attempt, in words; nothing while it runs. */
static void describe_ending(const run_attempt *attempt, buffer *out) {
    if (attempt->decision)
        buffer_add_text(out, attempt->decision);
    else if (attempt->ended.known)
        policy_describe_exit(attempt, out);
}

static void add_attempt(table *rows, const run_attempt *attempt, bool alive) {
    AUTO_BUFFER text = {0};
    table_cellf(rows, "%" PRId64, attempt->number);
    table_cell(rows, units_moment(attempt->started).text);
    double end = attempt->ended.known ? attempt->ended.value : clock_now();
    bool timed = attempt->ended.known ? attempt->exit_code.known : alive;
    table_cell(rows,
               timed ? units_duration(end - attempt->started - attempt->clock_step).text : NULL);
    describe_placement(&attempt->where, &text);
    table_cell(rows, text.data);
    table_cell_int(rows, attempt->batch_size);
    table_cell(rows, attempt->checkpoint ? path_name(attempt->checkpoint) : NULL);
    buffer_truncate(&text, 0);
    describe_ending(attempt, &text);
    table_cell(rows, text.length ? text.data : NULL);
}

static void render_notes(const run_state *state, const view_style *style, buffer *out) {
    AUTO_TABLE rows = table_new(style, "|");
    rows.ends_in_prose = true;
    size_t first = state->note_count > NOTES_SHOWN ? state->note_count - NOTES_SHOWN : 0;
    for (size_t i = first; i < state->note_count; i++) {
        const run_note *note = &state->notes[i];
        table_cell_toned(&rows, TONE_DIM, units_moment(note->time).text);
        AUTO_FREE char *text = naming_advice(note->text);
        table_cell_toned(&rows, note->level == NOTE_INFO ? TONE_PLAIN : TONE_WARNING, text);
    }
    buffer_add_text(out, state->note_count ? "\n" : "");
    table_render(&rows, out);
}

void run_detail_render(const run_summary *s, const run *r, const run_details *details,
                       const view_style *style, buffer *out) {
    AUTO_FREE char *id = naming_message(s->id);
    style_add(out, style, TONE_BOLD, id);
    buffer_add_char(out, ' ');
    style_add(out, style, runs_tone(s->status), run_status_name(s->status));
    runs_describe_reason(s, out);
    buffer_add_char(out, '\n');
    runs_render_failure(s, r, &details->last_words, out);
    buffer_add_char(out, '\n');
    AUTO_TABLE facts = table_new(style, "|");
    add_standing(&facts, s, r, details);
    add_origin(&facts, r, &details->spec);
    table_render(&facts, out);
    AUTO_TABLE attempts = table_new(style, "ATTEMPT|STARTED|TOOK|ON|BATCH|FROM|ENDING");
    attempts.ends_in_prose = true;
    for (size_t i = 0; i < r->state.attempt_count; i++)
        add_attempt(&attempts, &r->state.attempts[i], s->pid.known);
    if (r->state.attempt_count) {
        buffer_add_char(out, '\n');
        table_render(&attempts, out);
    }
    render_notes(&r->state, style, out);
}

static json_t *attempt_to_json(const run_attempt *attempt) {
    AUTO_BUFFER ending = {0};
    describe_ending(attempt, &ending);
    json_t *object = json_object();
    jsonx_set_int(object, "attempt", attempt->number);
    jsonx_set_real(object, "started", attempt->started);
    jsonx_set(object, "ended", jsonx_real(attempt->ended));
    jsonx_set(object, "batch_size", jsonx_int(attempt->batch_size));
    jsonx_set_text(object, "resumed_from", attempt->checkpoint);
    jsonx_set(object, "exit_code", jsonx_int(attempt->exit_code));
    jsonx_set_text(object, "failure", attempt->cause);
    jsonx_set_text(object, "evidence", attempt->evidence);
    jsonx_set_text(object, "reason", ending.data);
    return object;
}

json_t *run_detail_to_json(const run_summary *s, const run *r, const run_details *details) {
    json_t *object = summary_to_json(s);
    jsonx_set(object, "energy_j", jsonx_real(details->joules));
    json_t *attempts = json_array();
    for (size_t i = 0; i < r->state.attempt_count; i++)
        json_array_append_new(attempts, attempt_to_json(&r->state.attempts[i]));
    json_t *notes = json_array();
    for (size_t i = 0; i < r->state.note_count; i++) {
        json_t *note = json_object();
        jsonx_set_real(note, "time", r->state.notes[i].time);
        jsonx_set_text(note, "level", note_level_name(r->state.notes[i].level));
        jsonx_set_text(note, "text", r->state.notes[i].text);
        json_array_append_new(notes, note);
    }
    const strvec *argv = &details->spec.argv;
    jsonx_set(object, "argv", argv->count ? jsonx_texts(argv) : NULL);
    jsonx_set(object, "git", json_incref(json_object_get(r->manifest, "git")));
    jsonx_set(object, "nccl", nccl_to_json(&details->nccl));
    jsonx_set(object, "attempts", attempts);
    jsonx_set(object, "notes", notes);
    return object;
}
