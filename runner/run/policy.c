#include "run/policy.h"

#include "base/str.h"
#include "base/units.h"
#include "checkpoint/names.h"
#include "failure/diagnose.h"
#include "os/path.h"
#include "os/signals.h"
#include "run/slice.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>

enum { DEFAULT_RESTARTS = 3, LONGEST_BACK_OFF = 60, WARP = 32 };

static const char batch_size_key[] = "training.persistence.batchSize";

policy_rules policy_rules_of(const settings *written, const settings *resolved) {
    opt_int max = settings_integer(resolved, "restart.max");
    return (policy_rules){
        .max_restarts = max.known                      ? max.value
                        : settings_can_resume(written) ? DEFAULT_RESTARTS
                                                       : 0,
        .shrink_on_oom = settings_is(resolved, "restart.onOom", "shrink"),
        .batch_size_reaches_trainer = settings_reaches_trainer(written, batch_size_key),
        .min_batch_size = settings_integer(resolved, "restart.minBatchSize").value,
        .accumulation = settings_integer(resolved, "training.accumulation"),
        .roll_back_on_nan = settings_is(resolved, "restart.onNan", "rollback"),
    };
}

const char *policy_action_name(policy_action action) {
    static const char *const names[] = {"end", "restart", "shrink", "roll_back", "grow"};
    return names[action];
}

/* A wrapper shell reports its child's death by signal N as the status 128 + N. */
static int outside_stop_signal(const run_attempt *attempt) {
    int64_t number =
        run_exit_is_success(attempt->exit_code) ? attempt->signal : attempt->exit_code.value - 128;
    return attempt->motive == STOP_NONE && (number == SIGTERM || number == SIGINT) ? (int)number
                                                                                   : 0;
}

static const failure_cause *cause_of(const run_attempt *attempt) {
    return attempt->cause ? diagnose_cause_named(attempt->cause) : NULL;
}

/* Release 0.1.0 recorded the signal that ended a stalled trainer as its cause. */
static bool hung_after_error(const run_attempt *attempt) {
    return attempt->motive == STOP_STALL && cause_of(attempt) &&
           !str_equal(attempt->cause, "signal");
}

void policy_describe_exit(const run_attempt *attempt, buffer *out) {
    const failure_cause *cause = cause_of(attempt);
    if (hung_after_error(attempt))
        buffer_addf(out, "%s, and then it hung", cause->summary);
    else if (attempt->motive != STOP_NONE && attempt->motive != STOP_RANK_DIED &&
             attempt->motive_text)
        buffer_add_text(out, attempt->motive_text);
    else if (attempt->unstarted)
        buffer_add_text(out, attempt->evidence ? attempt->evidence : "it could not be started");
    else if (outside_stop_signal(attempt))
        buffer_addf(out, "got SIG%s from outside", signals_name(outside_stop_signal(attempt)));
    else if (cause && cause->remedy == REMEDY_SMALLER_BATCH && attempt->batch_size.known)
        buffer_addf(out, "%s at batch size %" PRId64, cause->summary, attempt->batch_size.value);
    else if (attempt->signal && (!cause || str_equal(cause->name, "signal")))
        buffer_addf(out, "killed by SIG%s", signals_name(attempt->signal));
    else if (cause)
        buffer_add_text(out, cause->summary);
    else if (attempt->exit_code.known)
        buffer_addf(out, "exited with status %" PRId64, attempt->exit_code.value);
    else
        buffer_add_text(out, "the trainer is gone and its exit status was not recorded");
    if (attempt->motive == STOP_NONE && cause && run_exit_is_success(attempt->exit_code))
        buffer_add_text(out, ", though the command exited with status 0");
}

/* The decision's text is why the attempt ended, and then `sequel`, if there is any. */
PRINTF_LIKE(3, 4)
static policy_decision worded(policy_decision decision, const run_attempt *attempt,
                              const char *sequel, ...) {
    AUTO_BUFFER text = {0};
    policy_describe_exit(attempt, &text);
    va_list args;
    va_start(args, sequel);
    buffer_vaddf(&text, sequel, args);
    va_end(args);
    STR_COPY(decision.text, text.data);
    return decision;
}

static policy_decision ending(run_status status, const run_attempt *attempt, const char *failure) {
    return worded((policy_decision){.ending = status, .failure = failure}, attempt, "%s", "");
}

static policy_decision giving_up(const run_attempt *attempt, const char *failure, int64_t tries,
                                 const char *remedy) {
    policy_decision failed = {.ending = RUN_FAILED, .failure = failure};
    if (!tries)
        return worded(failed, attempt, "%s", "");
    return worded(failed, attempt, "; gave up after %" PRId64 " %s%s without a further checkpoint",
                  tries, remedy, tries == 1 ? "" : "s");
}

static policy_decision after_nan(const run_state *state, const run_attempt *attempt,
                                 const policy_rules *rules) {
    if (!rules->roll_back_on_nan || state->rollbacks >= POLICY_REMEDY_LIMIT)
        return giving_up(attempt, "nan_loss", state->rollbacks, "rollback");
    return worded((policy_decision){.action = POLICY_ROLL_BACK}, attempt,
                  "; rolling back to before it (%" PRId64 " of %d)", state->rollbacks + 1,
                  POLICY_REMEDY_LIMIT);
}

static policy_decision after_stall(const run_state *state, const run_attempt *attempt) {
    if (state->stalls >= POLICY_REMEDY_LIMIT)
        return giving_up(attempt, hung_after_error(attempt) ? attempt->cause : "stall",
                         state->stalls, "restart");
    return worded((policy_decision){.action = POLICY_RESTART}, attempt,
                  "; restarting (%" PRId64 " of %d)", state->stalls + 1, POLICY_REMEDY_LIMIT);
}

static int64_t halved(int64_t batch_size) {
    int64_t half = batch_size / 2;
    return half > WARP ? half / WARP * WARP : half;
}

static policy_decision after_oom(const run_attempt *attempt, const policy_rules *rules) {
    policy_decision failed = {.ending = RUN_FAILED, .failure = attempt->cause};
    if (!rules->shrink_on_oom)
        return worded(failed, attempt, "%s", "");
    if (!attempt->batch_size.known)
        return worded(failed, attempt, "; there is no %s to shrink", batch_size_key);
    int64_t least = rules->min_batch_size > 1 ? rules->min_batch_size : 1;
    int64_t smaller = halved(attempt->batch_size.value);
    if (smaller < least)
        return worded(failed, attempt, "; half of that is below restart.minBatchSize");
    policy_decision shrink = {.action = POLICY_SHRINK, .batch_size = known_int(smaller)};
    if (rules->accumulation.known && rules->accumulation.value < INT32_MAX)
        shrink.accumulation = known_int(rules->accumulation.value * 2);
    return worded(shrink, attempt, "; going on with batch size %" PRId64 "%s%s", smaller,
                  shrink.accumulation.known ? " and twice the accumulation" : "",
                  rules->batch_size_reaches_trainer
                      ? ""
                      : ", which only RUNNER_BATCH_SIZE and RUNNER_CONFIG tell the trainer");
}

static policy_decision after_outgrowing(const run_state *state, const run_attempt *attempt) {
    policy_decision grow = {.action = POLICY_GROW, .slice = slice_grown(state)};
    return worded(grow, attempt, " in a slice of %s; starting again with %s",
                  units_bytes(state->measured_slice.value).text,
                  grow.slice ? units_bytes(grow.slice).text : "a whole GPU");
}

static policy_decision after_crash(const run_state *state, const run_attempt *attempt,
                                   const policy_rules *rules) {
    if (state->restarts >= rules->max_restarts)
        return attempt->exit_code.known
                   ? giving_up(attempt, attempt->cause, state->restarts, "restart")
                   : ending(RUN_LOST, attempt, attempt->cause);
    policy_decision restart = {
        .action = POLICY_RESTART,
        .delay = fmin(exp2((double)state->restarts), LONGEST_BACK_OFF),
    };
    return worded(restart, attempt, "; restart %" PRId64 " of %" PRId64 " after %s",
                  state->restarts + 1, rules->max_restarts, units_duration(restart.delay).text);
}

static policy_decision finished(const run_state *state, const run_attempt *attempt) {
    policy_decision decision = {.ending = RUN_FINISHED};
    if (strvec_lookup(&state->changes, batch_size_key))
        snprintf(decision.text, sizeof decision.text,
                 "batch size lowered to %" PRId64 " to fit the GPU", attempt->batch_size.value);
    return decision;
}

/* The files that it missed, or could not write, are back. */
static bool died_of_outage(const run_attempt *attempt) {
    const failure_cause *cause = cause_of(attempt);
    bool failed =
        attempt->unstarted || (attempt->exit_code.known ? !attempt_succeeded(attempt)
                                                        : attempt->cause || attempt->unfinished);
    return failed && attempt_met_outage(attempt) &&
           (!cause || cause->remedy == REMEDY_RESTART || cause->remedy == REMEDY_NONE);
}

/* The catalogue has given up the image that the attempt could not restore. */
static bool has_earlier_image(const run_state *state, const run_attempt *attempt) {
    return checkpoint_name_is_image(state->checkpoint) &&
           checkpoint_name_is_image(attempt->checkpoint) &&
           checkpoint_name_image_number(state->checkpoint).value <
               checkpoint_name_image_number(attempt->checkpoint).value;
}

policy_decision policy_decide(const run_state *state, const policy_rules *rules) {
    const run_attempt *attempt = run_state_last_attempt(state);
    if (attempt->motive == STOP_ASKED || outside_stop_signal(attempt))
        return ending(RUN_STOPPED, attempt, NULL);
    /* Whether the run gets another job is for cluster/jobs.h to say. */
    if (attempt->motive == STOP_JOB_ENDING)
        return worded((policy_decision){.action = POLICY_RESTART}, attempt, "%s", "");
    if (attempt->motive == STOP_NAN)
        return after_nan(state, attempt, rules);
    if (attempt->motive == STOP_TRAINED)
        return ending(RUN_FINISHED, attempt, NULL);
    if (attempt->motive == STOP_STALL && !hung_after_error(attempt))
        return after_stall(state, attempt);
    if (died_of_outage(attempt) && (attempt->unstarted || rules->max_restarts > 0))
        return worded((policy_decision){.action = POLICY_RESTART}, attempt,
                      ", when a folder was away; restarting");
    if (attempt->unstarted && has_earlier_image(state, attempt))
        return worded((policy_decision){.action = POLICY_RESTART}, attempt, "; going back to %s",
                      path_name(state->checkpoint));
    if (attempt->unstarted)
        return ending(RUN_FAILED, attempt, attempt->cause);
    if (attempt_succeeded(attempt))
        return finished(state, attempt);
    /* It may well have finished, and must not be trained again on a guess. */
    if (!attempt->exit_code.known && !attempt->cause && !attempt->unfinished)
        return ending(RUN_LOST, attempt, NULL);
    const failure_cause *cause = cause_of(attempt);
    switch (cause ? cause->remedy : REMEDY_RESTART) {
    case REMEDY_SMALLER_BATCH:
        return state->measured_slice.value > 0 ? after_outgrowing(state, attempt)
                                               : after_oom(attempt, rules);
    case REMEDY_NONE:
        return ending(RUN_FAILED, attempt, attempt->cause);
    case REMEDY_ROLL_BACK:
        if (rules->roll_back_on_nan)
            return after_nan(state, attempt, rules);
        break;
    case REMEDY_RESTART:
        break;
    }
    return attempt->motive == STOP_STALL ? after_stall(state, attempt)
                                         : after_crash(state, attempt, rules);
}
