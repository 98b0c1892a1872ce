#include "run/state.h"

#include "base/str.h"
#include "base/workspace.h"
#include "run/events.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { NOTES_KEPT = 512 };

double run_state_idle(const run_state *state, opt_real *since) {
    double idle = 0;
    size_t next = 0;
    *since = (opt_real){0};
    for (size_t i = 0; i < state->attempt_count; i++) {
        const run_attempt *attempt = &state->attempts[i];
        idle += since->known ? fmax(0, attempt->started - since->value) : 0;
        *since = (opt_real){attempt->ended.known, attempt->last_seen};
        double end = attempt->ended.known ? attempt->ended.value : INFINITY;
        for (; next < state->pause_count && state->pauses[next].from <= end; next++) {
            const time_span *pause = &state->pauses[next];
            if (isinf(pause->to))
                *since = known_real(pause->from);
            else
                idle += fmax(0, fmin(pause->to, since->known ? since->value : end) - pause->from);
        }
    }
    return idle;
}

size_t attempt_keepers_per_node(const run_attempt *attempt) {
    return attempt->mpi_ranks ? attempt->mpi_ranks : 1;
}

const run_attempt *run_state_last_attempt(const run_state *state) {
    return state->attempt_count ? &state->attempts[state->attempt_count - 1] : NULL;
}

const run_attempt *run_state_open_attempt(const run_state *state) {
    const run_attempt *last = run_state_last_attempt(state);
    return last && !last->ended.known ? last : NULL;
}

static run_attempt *last_attempt(run_state *state) {
    return state->attempt_count ? &state->attempts[state->attempt_count - 1] : NULL;
}

static void take_text(char **slot, const json_t *event, const char *key) {
    free(*slot);
    *slot = jsonx_dup_text(event, key);
}

static double time_of(const json_t *event) {
    return jsonx_get_real(event, "t").value;
}

static void add_note(run_state *state, const json_t *event, note_level level, char *text) {
    if (!text)
        return;
    if (state->note_count == NOTES_KEPT) {
        free(state->notes[0].text);
        memmove(state->notes, state->notes + 1, --state->note_count * sizeof *state->notes);
        state->notes_dropped++;
    }
    *ARRAY_ADD(state->notes, state->note_count) = (run_note){time_of(event), level, text};
    if (level != NOTE_ATTENTION)
        return;
    str_replace(&state->attention, text);
    if (state->status == RUN_RUNNING)
        str_replace(&state->reason, text);
}

/* Removes the assignment of the same key from a list. */
static void drop_key(strvec *list, const char *assignment) {
    size_t length = strcspn(assignment, "=") + 1;
    strvec kept = {0};
    for (size_t i = 0; i < list->count; i++)
        if (strncmp(list->items[i], assignment, length) != 0)
            strvec_add(&kept, list->items[i]);
    strvec_free(list);
    *list = kept;
}

static void reset_counters(run_state *state) {
    state->restarts = state->rollbacks = state->stalls = 0;
}

static void mark_decided(run_state *state) {
    if (last_attempt(state))
        last_attempt(state)->decided = true;
}

static void forget_pause(run_state *state) {
    free(state->pause.yielded);
    state->pause = (pause_state){0};
}

static time_span *open_pause(run_state *state) {
    time_span *last = state->pause_count ? &state->pauses[state->pause_count - 1] : NULL;
    return last && isinf(last->to) ? last : NULL;
}

static void close_pause(run_state *state, const json_t *event) {
    if (open_pause(state))
        open_pause(state)->to = time_of(event);
}

static void forget_volumes(run_state *state) {
    for (size_t i = 0; i < state->volume_count; i++) {
        free(state->volumes[i].dir);
        free(state->volumes[i].volume);
        free(state->volumes[i].host);
    }
    mem_release(&state->volumes);
    state->volume_count = 0;
}

static void on_volume(run_state *state, const json_t *event) {
    AUTO_FREE char *dir = jsonx_dup_text(event, "dir");
    if (!dir)
        return;
    size_t at = 0;
    while (at < state->volume_count && !str_equal(state->volumes[at].dir, dir))
        at++;
    if (at == state->volume_count)
        ARRAY_ADD(state->volumes, state->volume_count)->dir = str_dup(dir);
    take_text(&state->volumes[at].volume, event, "volume");
    take_text(&state->volumes[at].host, event, "host");
}

static void on_outage(run_state *state, const json_t *event) {
    run_attempt *attempt = last_attempt(state);
    if (attempt && !attempt->decided)
        attempt->outage = known_real(time_of(event));
    add_note(state, event, NOTE_WARNING, jsonx_dup_text(event, "text"));
}

static void on_resumed(run_state *state, const json_t *event) {
    size_t first = state->assignments.count;
    jsonx_get_texts(event, "assignments", &state->assignments);
    /* The GPU count stays, as the batch size can hang on it, unless it is asked to change. */
    state->gpu_count.known &= state->gpu_count.value > 0;
    for (size_t i = first; i < state->assignments.count; i++) {
        const char *assignment = state->assignments.items[i];
        drop_key(&state->changes, assignment);
        if (str_starts_with(assignment, "gpu.count") || str_starts_with(assignment, "training.sli"))
            state->gpu_count.known = false;
        if (str_starts_with(assignment, "gpu.memory="))
            state->measured_slice = (opt_int){0};
        if (str_starts_with(assignment, "checkpoint.dir=") ||
            str_starts_with(assignment, "trainer.dir="))
            forget_volumes(state);
    }
    state->status = RUN_QUEUED;
    state->ended = (opt_real){0};
    state->move.stage = MOVE_NONE;
    state->back_off = (time_span){0};
    str_replace(&state->reason, NULL);
    str_replace(&state->attention, NULL);
    str_replace(&state->failure, NULL);
    reset_counters(state);
    mark_decided(state);
}

static void on_waiting(run_state *state, const json_t *event) {
    if (state->status != RUN_PAUSED)
        state->status = RUN_QUEUED;
    take_text(&state->reason, event, "why");
}

static void on_after(run_state *state, const json_t *event) {
    run_link_free(&state->after);
    state->after = run_link_from_event(event);
    mem_release(&state->reason);
}

static void on_sized(run_state *state, const json_t *event) {
    state->measured_slice = jsonx_get_int(event, "slice");
    drop_key(&state->changes, "gpu.memory=");
    if (state->measured_slice.value > 0)
        strvec_addf(&state->changes, "gpu.memory=%" PRId64, state->measured_slice.value);
}

static void on_placed(run_state *state, const json_t *event) {
    placement_free(&state->where);
    state->where = placement_from_json(json_object_get(event, "nodes"));
    take_text(&state->ticket, event, "ticket");
    if (state->where.node_count)
        state->gpu_count = known_int((int64_t)state->where.nodes[0].gpu_count);
    str_replace(&state->reason, state->attention);
}

static void on_unpaused(run_state *state, const json_t *event) {
    close_pause(state, event);
    forget_pause(state);
    state->status = RUN_RUNNING;
    str_replace(&state->reason, state->attention);
}

static void on_attempt(run_state *state, const json_t *event) {
    bool unproved = jsonx_get_flag(event, "unproved");
    *ARRAY_ADD(state->attempts, state->attempt_count) = (run_attempt){
        .number = jsonx_get_int(event, "number").value,
        .started = time_of(event),
        .where = placement_copy(&state->where),
        .checkpoint = jsonx_dup_text(event, "checkpoint"),
        /* Release 0.1.0 took a resume on trust. */
        .resumed_from = unproved ? NULL : jsonx_dup_text(event, "checkpoint"),
        .resume_unproved = unproved,
        .batch_size = jsonx_get_int(event, "batch_size"),
        .mpi_ranks = (size_t)jsonx_get_int(event, "mpi_ranks").value,
    };
    state->back_off = (time_span){0};
    state->requeue = false;
    on_unpaused(state, event);
}

static void on_continued(run_state *state, const json_t *event) {
    run_attempt *attempt = last_attempt(state);
    if (!attempt)
        return;
    take_text(&attempt->resumed_from, event, "checkpoint");
    attempt->resume_unproved = false;
}

static void on_stopping(run_state *state, const json_t *event) {
    run_attempt *attempt = last_attempt(state);
    if (!attempt)
        return;
    attempt->motive = stop_motive_parse(jsonx_word(event, "why"));
    state->requeue = jsonx_get_flag(event, "requeue");
    take_text(&attempt->motive_text, event, "text");
    attempt->stops_refused += attempt->motive == STOP_NONE;
    str_replace(&state->reason, attempt->motive == STOP_NONE ? NULL : "stopping");
}

static void on_exited(run_state *state, const json_t *event) {
    run_attempt *attempt = last_attempt(state);
    if (!attempt)
        return;
    close_pause(state, event);
    attempt->ended = known_real(time_of(event));
    attempt->exit_code = jsonx_get_int(event, "code");
    double printed = fmax(attempt->started, jsonx_get_real(event, "printed").value);
    attempt->last_seen = attempt->exit_code.known ? time_of(event) : fmin(printed, time_of(event));
    attempt->signal = (int)jsonx_get_int(event, "signal").value;
    attempt->clock_step = jsonx_get_real(event, "clock_step").value;
    attempt->unstarted = jsonx_get_flag(event, "unstarted");
    attempt->unfinished = jsonx_get_flag(event, "unfinished");
    take_text(&attempt->cause, event, "cause");
    take_text(&attempt->evidence, event, "evidence");
    /* On a full disk `stop` reaches the keeper without leaving an event. */
    if (attempt->motive == STOP_NONE && jsonx_get_flag(event, "ordered")) {
        attempt->motive = STOP_ASKED;
        str_replace(&attempt->motive_text, "stopped on request");
    }
}

static void on_decided(run_state *state, const json_t *event) {
    run_attempt *attempt = last_attempt(state);
    if (!attempt)
        return;
    const char *action = jsonx_word(event, "action");
    bool restart = str_equal(action, "restart");
    state->rollbacks += str_equal(action, "roll_back");
    state->stalls += restart && attempt->motive == STOP_STALL;
    state->restarts += restart && attempt->motive != STOP_STALL &&
                       attempt->motive != STOP_JOB_ENDING && !attempt_met_outage(attempt);
    AUTO_STRVEC changes = {0};
    jsonx_get_texts(event, "changes", &changes);
    for (size_t i = 0; i < changes.count; i++)
        drop_key(&state->changes, changes.items[i]);
    strvec_extend(&state->changes, &changes);
    attempt->decided = true;
    state->back_off =
        (time_span){time_of(event), time_of(event) + jsonx_get_real(event, "delay").value};
    take_text(&attempt->decision, event, "text");
    /* What follows the end of a job is noted with that job. */
    if (attempt->motive != STOP_JOB_ENDING)
        add_note(state, event, NOTE_ATTENTION, str_dup(attempt->decision));
    state->status = RUN_QUEUED;
    str_replace(&state->reason, attempt->decision);
}

static void on_latest(run_state *state, const json_t *event) {
    take_text(&state->checkpoint, event, "checkpoint");
    take_text(&state->best_checkpoint, event, "best");
    state->checkpoint_written = jsonx_get_real(event, "written");
    if (jsonx_get_flag(event, "further"))
        reset_counters(state);
}

static void on_pausing(run_state *state, const json_t *event) {
    (void)event;
    forget_pause(state);
    state->pause.progress = PAUSE_BEGUN;
}

static void on_paused(run_state *state, const json_t *event) {
    if (!open_pause(state))
        *ARRAY_ADD(state->pauses, state->pause_count) = (time_span){time_of(event), INFINITY};
    state->pause.progress = PAUSE_DONE;
    state->pause.suspended = (pid_t)jsonx_get_int(event, "pid").value;
    take_text(&state->pause.yielded, event, "yielded");
    state->status = RUN_PAUSED;
    take_text(&state->reason, event, "text");
}

static void on_note(run_state *state, const json_t *event) {
    add_note(state, event, note_level_parse(jsonx_word(event, "level")),
             jsonx_dup_text(event, "text"));
}

static void on_damage(run_state *state, const json_t *event) {
    AUTO_FREE char *file = jsonx_dup_text(event, "file");
    add_note(state, event, NOTE_WARNING,
             str_format("the record at byte %" PRId64 " of %s is damaged and was skipped",
                        jsonx_get_int(event, "offset").value, file));
}

static void on_ended(run_state *state, const json_t *event) {
    state->status = run_status_parse(jsonx_word(event, "state"));
    state->ended = known_real(time_of(event));
    take_text(&state->reason, event, "reason");
    take_text(&state->failure, event, "failure");
    state->requeue = false;
    forget_pause(state);
    mark_decided(state);
}

static void on_move(run_state *state, const json_t *event) {
    state->move.stage = move_stage_parse(jsonx_word(event, "stage"));
    take_text(&state->move.key, event, "key");
    state->status = RUN_STOPPED;
    take_text(&state->reason, event, "text");
    str_replace(&state->failure, NULL);
    if (state->move.stage != MOVE_ARRIVED)
        return;
    /* Its GPUs are chosen anew. */
    placement_free(&state->where);
    state->gpu_count.known = false;
}

void run_state_apply(run_state *state, const json_t *event) {
    static void (*const handlers[])(run_state *, const json_t *) = {
        [EVENT_RESUMED] = on_resumed, [EVENT_CONTINUED] = on_continued,
        [EVENT_WAITING] = on_waiting, [EVENT_PLACED] = on_placed,
        [EVENT_ATTEMPT] = on_attempt, [EVENT_STOPPING] = on_stopping,
        [EVENT_EXITED] = on_exited,   [EVENT_DECIDED] = on_decided,
        [EVENT_LATEST] = on_latest,   [EVENT_PAUSING] = on_pausing,
        [EVENT_PAUSED] = on_paused,   [EVENT_UNPAUSED] = on_unpaused,
        [EVENT_NOTE] = on_note,       [EVENT_DAMAGE] = on_damage,
        [EVENT_ENDED] = on_ended,     [EVENT_VOLUME] = on_volume,
        [EVENT_OUTAGE] = on_outage,   [EVENT_MOVE] = on_move,
        [EVENT_SIZED] = on_sized,     [EVENT_AFTER] = on_after,
    };
    event_kind kind = events_kind(event);
    state->released = kind == EVENT_RELEASED;
    if (kind < COUNT_OF(handlers) && handlers[kind])
        handlers[kind](state, event);
}

static void free_attempt(run_attempt *attempt) {
    placement_free(&attempt->where);
    free(attempt->checkpoint);
    free(attempt->resumed_from);
    free(attempt->motive_text);
    free(attempt->cause);
    free(attempt->evidence);
    free(attempt->decision);
}

void run_state_free(run_state *state) {
    for (size_t i = 0; i < state->attempt_count; i++)
        free_attempt(&state->attempts[i]);
    for (size_t i = 0; i < state->note_count; i++)
        free(state->notes[i].text);
    forget_volumes(state);
    run_link_free(&state->after);
    free(state->attempts);
    free(state->notes);
    free(state->pauses);
    free(state->pause.yielded);
    free(state->reason);
    free(state->attention);
    free(state->failure);
    free(state->ticket);
    free(state->move.key);
    free(state->checkpoint);
    free(state->best_checkpoint);
    placement_free(&state->where);
    strvec_free(&state->assignments);
    strvec_free(&state->changes);
    *state = (run_state){0};
}

bool run_state_was_written_over(const run_state *state) {
    for (size_t i = 0; i < state->note_count; i++)
        if (state->notes[i].text && str_ends_with(state->notes[i].text, WORKSPACE_CURE))
            return true;
    return false;
}
