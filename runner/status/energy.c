#include "status/energy.h"

#include "base/str.h"
#include "cluster/cluster.h"
#include "energy/dump.h"
#include "energy/samples.h"
#include "keeper/sampler.h"
#include "os/clock.h"
#include "os/path.h"
#include "run/events.h"
#include "run/node.h"

#include <inttypes.h>
#include <math.h>

/* Starting and ending a sampler takes a moment, which is no gap worth telling. */
static const double slack_seconds = 2;
/* So short a time after an attempt's last score gets no line of its own. */
static const double instant_seconds = 0.05;

/* What the events say beyond the run's state. */
typedef struct {
    json_t *written; /* each checkpoint's time, by its file name */
    opt_real latest; /* that of the newest good one */
    opt_real *kept;  /* by attempt: when what it continued from was written */
    size_t kept_count;
} history;

typedef struct {
    run_energy *energy;
    const run *r;
    const run_scores *scores;
    history past;
} reckoning;

run_energy run_energy_read(const run *r) {
    run_energy energy = {0};
    for (size_t i = 0; i < r->state.attempt_count; i++) {
        const run_attempt *recorded = &r->state.attempts[i];
        energy_attempt *attempt = ARRAY_ADD(energy.attempts, energy.attempt_count);
        AUTO_STRVEC paths = {0};
        sampler_list(r->dir, recorded, &paths);
        for (size_t k = 0; k < paths.count; k++) {
            energy_trace trace = {0};
            errinfo err;
            if (samples_read(paths.items[k], &trace, &err))
                *ARRAY_ADD(attempt->traces, attempt->trace_count) = trace;
            else
                strvec_add(&energy.warnings, err.text);
        }
    }
    return energy;
}

void run_energy_free(run_energy *energy) {
    for (size_t i = 0; i < energy->attempt_count; i++)
        energy_attempt_free(&energy->attempts[i]);
    free(energy->attempts);
    energy_bill_free(&energy->bill);
    strvec_free(&energy->warnings);
    *energy = (run_energy){0};
}

static void take_event(void *context, const json_t *event) {
    history *past = context;
    event_kind kind = events_kind(event);
    const char *checkpoint = path_name(jsonx_word(event, "checkpoint"));
    if (kind == EVENT_LATEST) {
        past->latest = jsonx_get_real(event, "written");
        jsonx_set(past->written, checkpoint, jsonx_real(past->latest));
    } else if (kind == EVENT_ATTEMPT) {
        opt_real written = jsonx_get_real(past->written, checkpoint);
        opt_real *kept = ARRAY_ADD(past->kept, past->kept_count);
        if (*checkpoint)
            *kept = written.known ? written : past->latest;
    }
}

static double unpaused_seconds(const run_state *state, double from, double to) {
    double seconds = to - from;
    for (size_t i = 0; i < state->pause_count; i++)
        seconds -= fmax(fmin(to, state->pauses[i].to) - fmax(from, state->pauses[i].from), 0);
    return fmax(seconds, 0);
}

static double last_sign_of_life(const reckoning *k, size_t index) {
    const run_attempt *attempt = &k->r->state.attempts[index];
    const energy_attempt *samples = &k->energy->attempts[index];
    double last = attempt->started;
    for (size_t i = 0; i < samples->trace_count; i++)
        if (samples->traces[i].row_count)
            last = fmax(last, samples->traces[i].rows[samples->traces[i].row_count - 1].end);
    for (size_t i = 0; i < k->scores->span_count; i++)
        if (k->scores->spans[i].last.attempt == attempt->number)
            last = fmax(last, k->scores->spans[i].last.time);
    return last;
}

/* An attempt's time as the clock would have gone on to tell it, had it not been set. */
typedef struct {
    double from, to, clock_step;
    bool succeeded;
} attempt_span;

/* The keepers know better than the events: a supervisor may record an end days later. */
static attempt_span span_of_attempt(const reckoning *k, size_t index) {
    const run_attempt *attempt = &k->r->state.attempts[index];
    AUTO_REPORT report = {0};
    attempt_report_refresh(&report, k->r->dir, attempt);
    attempt_span life = {.from = attempt->started,
                         .to = last_sign_of_life(k, index),
                         .clock_step = attempt_clock_step(&report)};
    const rank_report *verdict = attempt_verdict(&report, NULL);
    if (!attempt->ended.known && attempt_life(&report) == PROC_ALIVE) {
        life.to = clock_now();
    } else if (verdict && verdict->exited && verdict->exit_code.known) {
        life.succeeded = verdict->exit_code.value == 0 && attempt->motive == STOP_NONE;
        life.to = life.clock_step == 0 ? fmax(life.to, verdict->time) : verdict->time;
    } else if (life.clock_step != 0) {
        life.to = report.nodes[0].ranks[0].time;
    }
    life.to -= life.clock_step;
    return life;
}

static double within(const attempt_span *life, double time) {
    bool is_after_step = life->clock_step > 0 ? time > life->to : time < life->from;
    return fmin(fmax(time - (is_after_step ? life->clock_step : 0), life->from), life->to);
}

/* Lines for the attempt's epochs. The outer ones are open-ended, so that every sample is in one
 * whatever the nodes' clocks say. Unless `sampled`, `life` gives their seconds. */
static void add_epochs(reckoning *k, size_t index, const attempt_span *life, bool sampled) {
    int64_t number = k->r->state.attempts[index].number;
    energy_bill *bill = &k->energy->bill;
    size_t first = bill->epoch_count;
    AUTO_FREE double *ends = mem_alloc(k->scores->span_count + 1, sizeof *ends);
    for (size_t i = 0; i < k->scores->span_count; i++) {
        const epoch_span *span = &k->scores->spans[i];
        if (span->last.attempt != number || !span->epoch.known)
            continue;
        ends[bill->epoch_count - first] = span->last.time;
        *ARRAY_ADD(bill->epochs, bill->epoch_count) =
            (energy_epoch){.attempt = number, .epoch = span->epoch};
    }
    size_t count = bill->epoch_count - first;
    if (!count || (!life->succeeded && life->to - within(life, ends[count - 1]) > instant_seconds))
        ARRAY_ADD(bill->epochs, bill->epoch_count)->attempt = number;
    double from = -INFINITY, since = life->from;
    for (size_t i = first; i < bill->epoch_count; i++) {
        double to = i + 1 < bill->epoch_count ? fmax(ends[i - first], from) : INFINITY;
        energy_figure *figure = &bill->epochs[i].figure;
        *figure = energy_attempt_between(&k->energy->attempts[index], from, to);
        double until =
            i + 1 < bill->epoch_count ? fmax(within(life, ends[i - first]), since) : life->to;
        if (!sampled)
            figure->seconds = unpaused_seconds(&k->r->state, since, until);
        since = until;
        from = to;
    }
}

static void add_attempt(reckoning *k, size_t index, bool has_epochs) {
    energy_bill *bill = &k->energy->bill;
    attempt_span life = span_of_attempt(k, index);
    double seconds = unpaused_seconds(&k->r->state, life.from, life.to);
    energy_figure figure = energy_bill_add_attempt(bill, &k->energy->attempts[index]);
    bool sampled = figure.seconds > 0 && seconds - figure.seconds < slack_seconds;
    if (!sampled)
        figure.seconds = seconds;
    energy_figure_extend(&bill->total, &figure);
    if (has_epochs)
        add_epochs(k, index, &life, sampled);
}

/* A trainer can also find a checkpoint by itself, which only its log shows. */
static bool starts_afresh(const reckoning *k, int64_t attempt) {
    const run_scores *scores = k->scores;
    for (size_t i = 0; i < scores->span_count; i++)
        if (scores->spans[i].first.attempt == attempt)
            return score_moment_compare(&scores->spans[i].first, &scores->spans[0].first) <= 0;
    return !scores->span_count;
}

/* From the last attempt back: what any later one did not build on is lost. */
static opt_real lost_joules(const reckoning *k) {
    opt_real lost = {k->energy->bill.total.joules.known, 0};
    double cut = INFINITY;
    for (size_t i = k->energy->attempt_count; i-- > 0;) {
        const run_attempt *attempt = &k->r->state.attempts[i];
        if (cut < INFINITY)
            energy_add(&lost,
                       energy_attempt_between(&k->energy->attempts[i], cut, INFINITY).joules);
        if (cut < attempt->started)
            continue;
        if (i < k->past.kept_count && k->past.kept[i].known)
            cut = k->past.kept[i].value;
        else if (!attempt->checkpoint && starts_afresh(k, attempt->number))
            cut = -INFINITY;
    }
    return lost;
}

static opt_real joules_to_best(const reckoning *k) {
    opt_real best = run_scores_best_time(k->scores);
    opt_real sum = {0};
    for (size_t i = 0; best.known && i < k->energy->attempt_count; i++)
        energy_add(&sum,
                   energy_attempt_between(&k->energy->attempts[i], -INFINITY, best.value).joules);
    return sum;
}

static void add_phases(energy_bill *bill, const run_scores *scores) {
    AUTO_HISTORY curves = run_scores_history(scores);
    for (size_t i = 0; i < curves.timer_count; i++) {
        const score_timer *timer = &curves.timers[i];
        *ARRAY_ADD(bill->phases, bill->phase_count) =
            (energy_phase){str_dup(timer->name), timer->count, timer->seconds, timer->joules};
    }
}

static void add_rates(energy_bill *bill, const run *r) {
    AUTO_SETTINGS *s = run_resolved_settings(r, NULL);
    if (!s)
        return;
    bill->grams_per_kwh = settings_real(s, "energy.carbonIntensity");
    bill->price_per_kwh = settings_real(s, "energy.price");
}

void run_energy_reckon(run_energy *energy, const run *r, const run_scores *scores) {
    reckoning k = {energy, r, scores, {.written = json_object()}};
    energy_bill *bill = &energy->bill;
    owner_read(r->dir, "events", &(owner_cursor){0}, take_event, &k.past);
    bool has_epochs = false;
    for (size_t i = 0; i < scores->span_count; i++)
        has_epochs |= scores->spans[i].epoch.known;
    for (size_t i = 0; i < energy->attempt_count; i++)
        add_attempt(&k, i, has_epochs);
    bill->lost_joules = lost_joules(&k);
    bill->to_best_joules = joules_to_best(&k);
    opt_real accounted = run_status_has_ended(r->state.status) ? cluster_energy(r) : (opt_real){0};
    if (accounted.known)
        energy_bill_add_accounting(bill, "slurm", accounted.value);
    add_phases(bill, scores);
    add_rates(bill, r);
    energy_bill_settle(bill);
    json_decref(k.past.written);
    free(k.past.kept);
}

void run_energy_reckon_trials(run_energy *energy, const strvec *trials) {
    for (size_t i = 0; i < trials->count; i++) {
        AUTO_RUN r = {0};
        AUTO_RUN_SCORES scores = {0};
        errinfo err;
        if (!run_open(&r, trials->items[i], &err)) {
            strvec_add(&energy->warnings, err.text);
            continue;
        }
        /* Only what a restart lost depends on the log. */
        if (r.state.attempt_count > 1)
            run_scores_read(&scores, &r, NULL);
        AUTO_RUN_ENERGY trial = run_energy_read(&r);
        run_energy_reckon(&trial, &r, &scores);
        strvec_extend(&energy->warnings, &trial.warnings);
        energy_bill_add_bill(&energy->bill, &trial.bill);
        energy->bill.grams_per_kwh = trial.bill.grams_per_kwh;
        energy->bill.price_per_kwh = trial.bill.price_per_kwh;
    }
}

void run_energy_dump(buffer *out, const run_energy *energy, const run *r) {
    for (size_t i = 0; i < energy->attempt_count; i++) {
        for (size_t k = 0; k < energy->attempts[i].trace_count; k++) {
            const energy_trace *trace = &energy->attempts[i].traces[k];
            if (energy->attempt_count > 1 || energy->attempts[i].trace_count > 1)
                buffer_addf(out, "# attempt %" PRId64 " on %s\n", r->state.attempts[i].number,
                            trace->host);
            dump_heading(out, DUMP_COLUMNS, trace);
            for (size_t row = 0; row < trace->row_count; row++)
                dump_row(out, DUMP_COLUMNS, trace, &trace->rows[row], r->state.attempts[0].started);
        }
    }
}
