#include "cli/follow.h"

#include "base/str.h"
#include "cli/caller.h"
#include "cli/output.h"
#include "cli/subjects.h"
#include "cluster/cluster.h"
#include "control/control.h"
#include "control/resumable.h"
#include "history/log_tail.h"
#include "launch/setup.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/signals.h"
#include "status/details.h"
#include "store/store.h"
#include "text/display.h"
#include "text/naming.h"
#include "view/ending.h"
#include "view/runs.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { DETACH_PATIENCE = 30, LAST_CALL_PATIENCE = 3, QUIET_LINE_SECONDS = 30, REVIVALS = 3 };

typedef struct {
    run *run;
    run_summary summary;
    view_style style;
    size_t attempts_before;
    int64_t notes_shown;
    char *reason_shown;
    log_tail log;
    int interrupts;
    int revivals;
    double epoch_shown, next_line; /* off a terminal */
} follower;

static void follower_free(follower *f) {
    summary_free(&f->summary);
    log_tail_free(&f->log);
    free(f->reason_shown);
}

int follow_catch_signals(void) {
    return signals_catch((const int[]){SIGINT, SIGTERM, 0});
}

int follow_exit_status(run_status status) {
    return status == RUN_FINISHED ? EXIT_OK : status == RUN_STOPPED ? EXIT_STOPPED : EXIT_FAILED;
}

void follow_pause(run *r, int signal_fd, double seconds) {
    proc_ref owner;
    owner_latest(r->dir, &owner);
    AUTO_CLOSE int handle = proc_open_handle(&owner);
    if (handle < 0 && proc_probe(&owner) == PROC_GONE) {
        /* It may have ended since the caller looked. */
        bool had_ended = r->state.ended.known;
        run_refresh(r);
        seconds = !had_ended && r->state.ended.known ? 0 : seconds;
    }
    struct pollfd sources[] = {{signal_fd, POLLIN, 0}, {handle, POLLIN, 0}};
    poll(sources, COUNT_OF(sources), clock_poll_timeout(seconds));
}

static void show_notes(follower *f) {
    const run_state *state = &f->run->state;
    for (; f->notes_shown < state->notes_dropped + (int64_t)state->note_count; f->notes_shown++) {
        if (f->notes_shown < state->notes_dropped)
            continue;
        const run_note *note = &state->notes[f->notes_shown - state->notes_dropped];
        if (note->level == NOTE_WARNING)
            output_warning("%s: %s", f->run->id, note->text);
        else
            output_notice("%s: %s", f->run->id, note->text);
    }
    const run_summary *s = &f->summary;
    bool held_up = s->status == RUN_QUEUED || s->status == RUN_PAUSED || s->status == RUN_UNKNOWN;
    if (held_up && s->reason && !str_equal(s->reason, f->reason_shown) &&
        !str_equal(s->reason, state->attention))
        output_notice("%s: %s", s->id, s->reason);
    str_replace(&f->reason_shown, s->reason);
}

/* Why a trainer could not start is told with the run's ending. */
static void echo_line(void *context, const char *raw, size_t length) {
    if (memmem(raw, length, LAUNCH_FAILURE_PREFIX, strlen(LAUNCH_FAILURE_PREFIX)) == raw)
        return;
    display_add_log_line(context, raw, length);
    buffer_add_char(context, '\n');
}

/* Until a score is recognised, the trainer's own words are the only progress there is. */
static void echo_output(follower *f) {
    AUTO_BUFFER lines = {0};
    while (log_tail_read_lines(&f->log, f->run, echo_line, &lines) && lines.length < 1 << 20)
        continue;
    if (f->log.path && file_size(f->log.path) - f->log.offset > 1 << 20) {
        buffer_add_text(&lines, "[...]\n");
        buffer_truncate(&f->log.unfinished, 0);
        log_tail_seek_back(&f->log, f->run, 10);
    }
    if (lines.length) {
        output_progress(NULL);
        file_write_all(STDERR_FILENO, lines.data, lines.length);
    }
}

static void show_progress(follower *f) {
    const run_summary *s = &f->summary;
    AUTO_BUFFER line = {0};
    runs_render_progress(s, &f->style, &line);
    if (!line.length) {
        echo_output(f);
        display_add_log_line(&line, buffer_text(&f->log.unfinished), f->log.unfinished.length);
        if (!line.length && s->status == RUN_RUNNING)
            runs_render_running(s, &line);
        if (line.length && run_status_has_ended(s->status))
            output_line(line.data);
        else
            output_progress(line.length ? line.data : NULL);
    } else if (s->status != RUN_RUNNING) {
        output_progress(NULL);
    } else if (f->style.terminal) {
        output_progress(line.data);
    } else if (floor(s->epoch.value) != f->epoch_shown || clock_steady() >= f->next_line) {
        f->epoch_shown = floor(s->epoch.value);
        f->next_line = clock_steady() + QUIET_LINE_SECONDS;
        output_line(line.data);
    }
}

static void pass_signals_on(follower *f, int signal_fd) {
    for (int number; (number = signals_next(signal_fd));) {
        bool at_once = f->interrupts++ && number == SIGINT;
        errinfo err;
        output_notice(at_once ? "%s: killing it" : "%s: stopping; Ctrl-C again kills it at once",
                      f->run->id);
        if (!control_stop(f->run, at_once, &err))
            output_error(&err);
    }
}

static void refresh(follower *f) {
    if (!status_in_full(f->run, &f->summary, NULL))
        f->summary = (run_summary){.id = str_dup(f->run->id), .status = RUN_LOST};
    show_notes(f);
}

static void revive_supervisor(follower *f) {
    if (f->summary.pid.known && f->revivals < REVIVALS &&
        run_owner_life(f->run, NULL, NULL) == PROC_GONE && !f->run->state.released) {
        f->revivals++;
        output_warning("%s: its supervisor died; starting another", f->run->id);
        control_supervise(f->run, NULL);
    }
}

/* run.notify is the supervisor's last act, and a script may count on it having happened. */
static void await_last_call(run *r) {
    proc_ref owner;
    owner_latest(r->dir, &owner);
    double deadline = clock_steady() + LAST_CALL_PATIENCE;
    while (proc_probe(&owner) == PROC_ALIVE && clock_steady() < deadline)
        follow_pause(r, -1, 0.005);
}

/* Without a checkpoint and a way to load it, `resume` cannot be promised to continue anything. */
static const char *promise_of_resume(const follower *f) {
    AUTO_SETTINGS *s = f->summary.checkpoint ? run_settings(f->run, NULL) : NULL;
    if (s && settings_can_resume(s))
        return "continues it";
    if (s && !run_check_way_to_resume(f->run, s, &(strvec){0}, NULL))
        return "says what it needs to continue";
    return "starts it again";
}

static void add_next_steps(const follower *f, buffer *out) {
    AUTO_FREE char *steps = str_format("`runner logs %s` shows its output; `runner resume %s` %s.",
                                       f->run->id, f->run->id, promise_of_resume(f));
    AUTO_FREE char *advice = naming_advice(steps);
    buffer_addf(out, "  %s\n", advice);
}

void follow_render_ending(const run_summary *s, const run *r, const view_style *style,
                          buffer *out) {
    AUTO_STRVEC last_words = {0};
    AUTO_BOARD board = run_is_sweep(r) ? sweep_board_read(r) : (sweep_board){0};
    run_details_last_words(s, r, &last_words);
    runs_render_ending(s, r, &last_words, run_is_sweep(r) ? &board : NULL, style, out);
}

static int show_ending(const follower *f, const cli_args *args) {
    int status = follow_exit_status(f->summary.status);
    view_style style = status == EXIT_OK ? output_style() : f->style;
    AUTO_BUFFER text = {0};
    follow_render_ending(&f->summary, f->run, &style, &text);
    if (status != EXIT_OK && f->run->state.attempt_count)
        add_next_steps(f, &text);
    output_progress(NULL);
    if (status != EXIT_OK)
        file_write_all(STDERR_FILENO, text.data, text.length);
    if (cli_flag(args, "json"))
        return subjects_print_json(&(strvec){&f->run->id, 1, 1}, status);
    return status == EXIT_OK ? output_text(&text) : status;
}

static bool has_found_its_place(const run_summary *s) {
    return s->status == RUN_RUNNING ? s->pid.known || s->kind
                                    : s->status != RUN_QUEUED || s->reason;
}

static bool is_interrupted(int signal_fd) {
    return poll(&(struct pollfd){signal_fd, POLLIN, 0}, 1, 0) > 0;
}

/* Waits until it runs or holds its place in the queue, so that runs started in a row keep their
 * order, and a refusal is seen. Fails if no word can come. */
static bool await_place(follower *f, int signal_fd, errinfo *err) {
    double deadline = clock_steady() + DETACH_PATIENCE, next_check = clock_steady() + 1;
    for (refresh(f); !has_found_its_place(&f->summary) && clock_steady() < deadline; refresh(f)) {
        if (is_interrupted(signal_fd))
            return true;
        if (clock_steady() > next_check) {
            if (!control_check_folder(f->run, err))
                return false;
            next_check++;
        }
        follow_pause(f->run, -1, 0.005);
    }
    return f->summary.status != RUN_LOST || control_check_folder(f->run, err);
}

static int detach(follower *f, const cli_args *args) {
    bool went_wrong = f->summary.status == RUN_FAILED || f->summary.status == RUN_LOST;
    if (went_wrong && f->run->state.attempt_count == f->attempts_before)
        return show_ending(f, args);
    if (cli_flag(args, "json"))
        return subjects_print_json(&(strvec){&f->run->id, 1, 1}, EXIT_OK);
    AUTO_BUFFER id = {0};
    buffer_addf(&id, "%s%s\n", naming_prefix(), f->run->id);
    return output_text(&id);
}

static void mark_place(const follower *f) {
    if (!caller_reconnects())
        return;
    json_t *place = json_pack("{so}", "log", log_tail_place(&f->log));
    jsonx_set_text(place, "id", f->run->id);
    jsonx_set_int(place, "attempts_before", (int64_t)f->attempts_before);
    jsonx_set_int(place, "notes", f->notes_shown);
    jsonx_set_text(place, "reason", f->reason_shown);
    jsonx_set_int(place, "interrupts", f->interrupts);
    jsonx_set_int(place, "revivals", f->revivals);
    jsonx_set_real(place, "epoch", f->epoch_shown);
    jsonx_set_real(place, "next_line", f->next_line);
    caller_mark(STDERR_FILENO, place);
}

/* A place without an id leaves all at the run's beginning. */
static void go_to_place(follower *f, const json_t *place) {
    log_tail_go_to(&f->log, f->run, json_object_get(place, "log"));
    f->attempts_before = (size_t)jsonx_get_int(place, "attempts_before").value;
    f->notes_shown = jsonx_get_int(place, "notes").value;
    f->reason_shown = jsonx_dup_text(place, "reason");
    f->interrupts = (int)jsonx_get_int(place, "interrupts").value;
    f->revivals = (int)jsonx_get_int(place, "revivals").value;
    f->epoch_shown = jsonx_get_real(place, "epoch").value;
    f->next_line =
        fmin(jsonx_get_real(place, "next_line").value, clock_steady() + QUIET_LINE_SECONDS);
}

static void begin(follower *f, bool detaches) {
    if (caller_place())
        go_to_place(f, caller_place());
    else
        log_tail_seek_back(&f->log, f->run, 0);
    caller_hold(STDOUT_FILENO);
    caller_hold(STDERR_FILENO);
    if (!detaches && *naming_prefix() && !json_object_get(caller_place(), "id"))
        output_notice("%s", f->run->id);
    mark_place(f);
}

int follow_run(run *r, const cli_args *args, int signal_fd) {
    AUTO(follower_free) follower f = {
        .run = r,
        .style = style_of_stream(STDERR_FILENO),
        .attempts_before = r->state.attempt_count,
        .notes_shown = r->state.notes_dropped + (int64_t)r->state.note_count,
    };
    errinfo err;
    bool detaches = cli_flag(args, "detach");
    begin(&f, detaches);
    if (!cluster_await_submission(r, &err) || (detaches && !await_place(&f, signal_fd, &err)))
        return output_error(&err);
    if (detaches && !is_interrupted(signal_fd))
        return detach(&f, args);
    for (refresh(&f); !run_status_has_ended(f.summary.status); refresh(&f)) {
        show_progress(&f);
        revive_supervisor(&f);
        mark_place(&f);
        follow_pause(r, signal_fd, 0.1);
        pass_signals_on(&f, signal_fd);
    }
    show_progress(&f);
    await_last_call(r);
    return show_ending(&f, args);
}

int follow_new_run(const settings *s, const run_preview *preview, const json_t *extra,
                   const cli_args *args) {
    errinfo err;
    AUTO_CLOSE int signal_fd = follow_catch_signals();
    AUTO_JSON *members = extra ? json_deep_copy(extra) : json_object();
    json_object_update(members, (json_t *)caller_provenance());
    AUTO_FREE char *id = run_create(s, preview, members, &err);
    if (!id)
        return output_error(&err);
    AUTO_RUN r = {0};
    /* Opened twice, as follow_run must see `r` from before anything has happened to it. */
    AUTO_RUN starting = {0};
    if (run_open(&r, id, &err) && run_open(&starting, id, &err) &&
        control_supervise(&starting, &err)) {
        AUTO_STRVEC warnings = {0};
        jsonx_get_texts(r.manifest, "warnings", &warnings);
        output_warnings(&warnings);
        return follow_run(&r, args, signal_fd);
    }
    store_remove(id, NULL);
    return output_error(&err);
}
