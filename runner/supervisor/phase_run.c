/* Watching an attempt to its end, and acting on the policy's decision. */
#include "catalog/last_save.h"
#include "os/clock.h"
#include "run/outcome.h"
#include "run/policy.h"
#include "supervisor/internal.h"

#include <inttypes.h>

/* A command that returns this soon and leaves a program running probably ends in `&`. */
enum { HASTY_RETURN_SECONDS = 5 };

static void stop_all_if_a_rank_died(supervisor *sup) {
    const rank_report *verdict = attempt_verdict(&sup->report, NULL);
    if (sup->report.node_count > 1 && verdict && verdict->exit_code.value != 0)
        supervisor_stop(sup, STOP_RANK_DIED, "a rank died");
}

static void warn_of_leftovers(supervisor *sup) {
    const run_attempt *attempt = run_state_last_attempt(&sup->run.state);
    const char *name = sup->report.node_count ? sup->report.nodes[0].leftover : "";
    if (*name && attempt->ended.value - attempt->started < HASTY_RETURN_SECONDS)
        supervisor_note(sup, NOTE_WARNING,
                        "the command returned and left %s running, so that was stopped; a trainer "
                        "must stay in the foreground, without `&`",
                        name);
}

static policy_decision decide(const supervisor *sup) {
    policy_rules rules = policy_rules_of(sup->settings, sup->resolved);
    return policy_decide(&sup->run.state, &rules);
}

/* Checking and compressing the last checkpoint can take minutes, and needs no GPU. After a failure
 * it is those checks that tell whether the run restarts. */
static void free_gpus_if_over(supervisor *sup) {
    policy_decision decision = decide(sup);
    if (sup->reservation && decision.action == POLICY_END && decision.ending != RUN_FAILED)
        supervisor_unplace(sup);
}

void phase_run(supervisor *sup) {
    if (!keepers_tend(sup)) {
        stop_all_if_a_rank_died(sup);
        stopping_tick(sup);
        /* The trainer's pid is worth showing as soon as there is one. */
        if (sup->report.node_count && !sup->report.nodes[0].rank_count)
            supervisor_wake_in(sup, 0.01);
        return;
    }
    stopping_forget(sup);
    for (size_t i = 0; sup->duties[i]; i++)
        if (sup->duties[i]->exited)
            sup->duties[i]->exited(sup->duty_data[i], sup);
    if (feed_read(sup->feed, &sup->run, 1) || !supervisor_is_sure(sup))
        return;
    feed_finish(sup->feed, &sup->run);
    sup->reading_behind = false;
    sup->progress = score_reader_progress(feed_reader(sup->feed));
    AUTO_BUFFER warning = {0};
    outcome_context known = {&sup->progress, sup->activity.scored_after, &warning};
    AUTO_JSON *exited = outcome_event(&sup->run, &sup->report, &known);
    if (!supervisor_is_sure(sup))
        return;
    supervisor_record(sup, TAKE(exited), false);
    if (warning.length)
        supervisor_note(sup, NOTE_WARNING, "%s", warning.data);
    free_gpus_if_over(sup);
    warn_of_leftovers(sup);
    supervisor_enter(sup, PHASE_SETTLE);
}

static void go_on(supervisor *sup, const policy_decision *decision) {
    AUTO_STRVEC changes = {0};
    if (decision->batch_size.known)
        strvec_addf(&changes, "training.persistence.batchSize=%" PRId64,
                    decision->batch_size.value);
    if (decision->accumulation.known)
        strvec_addf(&changes, "training.accumulation=%" PRId64, decision->accumulation.value);
    const char *action = policy_action_name(decision->action);
    supervisor_record(sup, events_decided(action, decision->text, &changes, decision->delay), true);
    supervisor_take_back_off(sup);
    supervisor_enter(sup, PHASE_PLACE);
    if (decision->action == POLICY_GROW)
        supervisor_resize(sup, decision->slice);
    else if (changes.count)
        supervisor_load_settings(sup);
}

/* A trainer that saves in the background can miss the error, and exit with 0. True also if that
 * cannot be told in this turn. */
static bool fail_if_last_save_is_broken(supervisor *sup) {
    AUTO_CATALOG saves = {0};
    catalog_read(&sup->run, &saves);
    const catalog_entry *broken =
        last_save_if_broken(&saves, run_state_last_attempt(&sup->run.state)->number);
    if (!supervisor_is_sure(sup))
        return true;
    if (!broken)
        return false;
    AUTO_FREE char *text =
        str_format("its last save, %s, is broken%s%s", broken->name, broken->reason ? ": " : "",
                   broken->reason ? broken->reason : "");
    supervisor_end(sup, RUN_FAILED, "broken_save", text);
    return true;
}

void phase_settle(supervisor *sup) {
    if (sup->reading_behind)
        return;
    for (const duty *next; (next = sup->duties[sup->duties_passed]); sup->duties_passed++)
        if ((next->settle && !next->settle(sup->duty_data[sup->duties_passed], sup)) ||
            sup->phase != PHASE_SETTLE || !supervisor_is_sure(sup))
            return;
    if (requests_take_resume(sup))
        return;
    if (sup->run.state.requeue) {
        requests_requeue(sup);
        return;
    }
    policy_decision decision = decide(sup);
    if (decision.action == POLICY_END && decision.ending == RUN_FINISHED &&
        fail_if_last_save_is_broken(sup))
        return;
    if (decision.action == POLICY_END)
        supervisor_end(sup, decision.ending, decision.failure,
                       decision.text[0] ? decision.text : NULL);
    else
        go_on(sup, &decision);
}
