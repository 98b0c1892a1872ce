/* The supervisor's life: claim the run, turn the loop, let go. */
#include "os/clock.h"
#include "os/file.h"
#include "os/signals.h"
#include "supervisor/internal.h"
#include "supervisor/start.h"

#include <math.h>
#include <poll.h>
#include <signal.h>

static const double longest_turn = 0.1;
enum { LOG_BYTES_PER_TURN = 2 << 20 };

static bool has_moved(const score_progress *before, const score_progress *now) {
    return before->loss_points != now->loss_points || before->step.value != now->step.value ||
           !opt_real_equal(before->epoch, now->epoch) ||
           !opt_real_equal(before->last_loss, now->last_loss) ||
           !opt_real_equal(before->latest, now->latest);
}

void supervisor_read_output(supervisor *sup) {
    double began = clock_now();
    sup->reading_behind = feed_read(sup->feed, &sup->run, LOG_BYTES_PER_TURN);
    if (sup->reading_behind)
        supervisor_wake_in(sup, 0);
    else
        score_reader_set_time(feed_reader(sup->feed), clock_steady());
    score_progress now = score_reader_progress(feed_reader(sup->feed));
    if (has_moved(&sup->progress, &now)) {
        sup->activity.last = clock_steady();
        sup->activity.scored_after = sup->log_read;
    }
    sup->progress = now;
    sup->log_read = sup->reading_behind ? sup->log_read : began;
}

static bool a_duty_explains_termination(supervisor *sup) {
    for (size_t i = 0; sup->duties[i]; i++)
        if (sup->duties[i]->terminated && sup->duties[i]->terminated(sup->duty_data[i], sup))
            return true;
    return false;
}

static void take_signals(supervisor *sup, int signal_fd) {
    for (int number; (number = signals_next(signal_fd));)
        if (sup->phase != PHASE_DONE &&
            (number == SIGINT || (number == SIGTERM && !a_duty_explains_termination(sup))))
            supervisor_stop(sup, STOP_ASKED, "its supervisor was told to stop");
}

/* One that is missing may be about to be put back by the keeper. */
static void adopt_ticket(supervisor *sup) {
    if (sup->phase != PHASE_RUN || !sup->inherited_attempt || sup->reservation ||
        !sup->run.state.ticket)
        return;
    sup->reservation = reserve_adopt(sup->settings, sup->run.id, sup->run.state.ticket);
    sup->placed = sup->reservation != NULL;
}

static bool is_in_line(const supervisor *sup) {
    return sup->phase == PHASE_PLACE && sup->reservation && !sup->placed;
}

static void take_turn(supervisor *sup) {
    static void (*const steps[])(supervisor *) = {phase_place, phase_prepare, phase_run,
                                                  phase_settle};
    sup->next_turn = clock_steady() + (is_in_line(sup) ? RESERVE_LONGEST_DELAY : longest_turn);
    volumes_begin_turn(sup);
    ownership_flush(&sup->folder);
    adopt_ticket(sup);
    requests_serve(sup);
    if (sup->phase != PHASE_DONE)
        supervisor_read_output(sup);
    if (sup->phase != PHASE_DONE && volumes_tend(sup))
        steps[sup->phase](sup);
    for (size_t i = 0; sup->duties[i] && sup->phase != PHASE_DONE; i++)
        if (sup->duties[i]->tick)
            sup->duties[i]->tick(sup->duty_data[i], sup);
}

/* False if it was written off, and so may write nothing more. */
static bool loop(supervisor *sup, int signal_fd) {
    for (take_turn(sup); sup->phase != PHASE_DONE; take_turn(sup)) {
        double idle = sup->next_turn - clock_steady();
        if (idle > 0 || sup->reading_behind)
            supervisor_publish(sup, false);
        bool queueing = sup->reservation && !sup->placed;
        struct pollfd sources[] = {{signal_fd, POLLIN, 0},
                                   {queueing ? reserve_wake_fd(sup->reservation) : -1, POLLIN, 0}};
        poll(sources, COUNT_OF(sources), clock_poll_timeout(idle));
        if (supervisor_is_written_off(sup))
            return false;
        take_signals(sup, signal_fd);
    }
    return true;
}

static void open_duties(supervisor *sup) {
    size_t count = 0;
    while (sup->duties[count])
        count++;
    sup->duty_data = mem_alloc(count, sizeof *sup->duty_data);
    for (size_t i = 0; i < count; i++)
        if (sup->duties[i]->open)
            sup->duty_data[i] = sup->duties[i]->open(sup);
}

static void close_duties(supervisor *sup) {
    for (size_t i = 0; sup->duties[i]; i++)
        if (sup->duties[i]->close)
            sup->duties[i]->close(sup->duty_data[i], sup);
    mem_release(&sup->duty_data);
}

/* Picks the run up where its events leave off. */
static void take_over(supervisor *sup) {
    const run_state *state = &sup->run.state;
    const run_attempt *last = run_state_last_attempt(state);
    sup->activity.last = clock_steady();
    sup->inherited_attempt = last != NULL;
    supervisor_take_back_off(sup);
    if (last)
        keepers_reset(sup);
    if (run_status_has_ended(state->status))
        sup->phase = PHASE_DONE;
    else if (last && !last->decided)
        sup->phase = last->ended.known ? PHASE_SETTLE : PHASE_RUN;
    adopt_ticket(sup);
    if (!last && sup->phase == PHASE_PLACE)
        volumes_record(sup);
    /* What they replay may have been cut short. */
    for (open_duties(sup); !supervisor_is_sure(sup); open_duties(sup)) {
        close_duties(sup);
        clock_sleep(OWNERSHIP_RETRY_SECONDS);
        supervisor_outwait(sup);
    }
}

/* Leaves sup->folder.number 0 if the run has another supervisor. */
static bool claim(supervisor *sup, const char *run_dir, errinfo *err) {
    run *r = &sup->run;
    int64_t latest = 0;
    if (!run_open_dir(r, run_dir, err))
        return false;
    if (run_owner_life(r, &latest, NULL) != PROC_GONE)
        return true;
    if (!(sup->settings = run_settings(r, err)) ||
        !(sup->resolved = run_resolved_settings(r, err)) || !supervisor_open_feed(sup, err))
        return false;
    return ownership_claim(&sup->folder, r, latest, err);
}

static void let_go(supervisor *sup) {
    supervisor_publish(sup, false);
    ownership_release(&sup->folder);
}

static void step_aside(supervisor *sup) {
    attempt_signal_keepers(&sup->report, ORDER_KILL);
    supervisor_unplace(sup);
    journal_close(&sup->folder.events);
}

static void supervisor_free(supervisor *sup) {
    stopping_forget(sup);
    volumes_forget(sup);
    feed_close(&sup->feed);
    attempt_report_free(&sup->report);
    settings_free(&sup->settings);
    settings_free(&sup->resolved);
    ownership_free(&sup->folder);
    free(sup->resume_from);
    free(sup->activity.saved);
    free(sup->placement_remark);
    free(sup->keepers);
    run_close(&sup->run);
}

static bool supervise(supervisor *sup, const char *run_dir, int ready_fd, errinfo *err) {
    const int caught[] = {SIGCHLD, SIGNAL_WAKE, SIGTERM, SIGINT,  SIGHUP,
                          SIGUSR1, SIGUSR2,     SIGPIPE, SIGXFSZ, 0};
    AUTO_CLOSE int signal_fd = signals_catch(caught);
    if (!claim(sup, run_dir, err))
        return false;
    file_close(&ready_fd);
    if (!sup->folder.number)
        return true;
    take_over(sup);
    if (loop(sup, signal_fd))
        let_go(sup);
    else
        step_aside(sup);
    close_duties(sup);
    return true;
}

bool supervisor_main(const duty *const *duties, const char *run_dir, int ready_fd, strvec *warnings,
                     errinfo *err) {
    AUTO(supervisor_free) supervisor sup = {.duties = duties, .last_warnings = warnings};
    return supervise(&sup, run_dir, ready_fd, err);
}

bool supervisor_run_in_job(const duty *const *duties, const char *run_dir, const char *job_tag,
                           bool *claimed, strvec *warnings, errinfo *err) {
    AUTO(supervisor_free) supervisor sup = {
        .duties = duties, .job_tag = job_tag, .last_warnings = warnings};
    bool ok = supervise(&sup, run_dir, -1, err);
    *claimed = sup.folder.number > 0;
    return ok;
}
