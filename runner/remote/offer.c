/* The host's half of offer.h. */
#include "remote/offer.h"

#include "base/str.h"
#include "cluster/batch.h"
#include "control/after.h"
#include "control/create.h"
#include "os/clock.h"
#include "os/path.h"
#include "reserve/holders.h"
#include "reserve/need.h"
#include "status/status.h"
#include "store/store.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

/* What a job of unknown length counts as, only to rank hosts; it is never shown. */
static const double UNKNOWN_SECONDS = 4 * 3600;
/* A scheduler starts jobs in rounds. */
static const double SCHEDULER_ROUND_SECONDS = 15;

typedef struct {
    double seconds;
    bool is_guess;
} wait_time;

static void set_later(json_t *offer, wait_time wait, const char *why) {
    jsonx_set_text(offer, "starts", "later");
    jsonx_set_text(offer, "why", why);
    jsonx_set_real(offer, "wait", wait.seconds);
    jsonx_set(offer, "is_guess", json_boolean(wait.is_guess));
}

static wait_time remaining(const gpu_holder *holder) {
    AUTO_SUMMARY summary = {0};
    bool is_known = holder->run && holder->run->user == geteuid() &&
                    status_of_run(holder->run->run, &summary) && summary.eta.known;
    return (wait_time){is_known ? summary.eta.value : UNKNOWN_SECONDS, !is_known};
}

static wait_time time_until_free(const gpu_census *census, const char *uuid) {
    wait_time longest = {0};
    for (size_t i = 0; i < census->holder_count; i++) {
        if (!str_equal(census->snapshot.devices[census->holders[i].device].uuid, uuid))
            continue;
        wait_time left = remaining(&census->holders[i]);
        longest = left.seconds > longest.seconds ? left : longest;
    }
    return longest;
}

static int sooner_first(const void *a, const void *b) {
    double p = ((const wait_time *)a)->seconds;
    double q = ((const wait_time *)b)->seconds;
    return (p > q) - (p < q);
}

/* Gives a ticket the cards that come free first, and returns when that is. */
static wait_time seat(const ticket *t, wait_time *cards, size_t count) {
    size_t wanted = t->counts[t->choices - 1] < count ? t->counts[t->choices - 1] : count;
    qsort(cards, count, sizeof *cards, sooner_first);
    wait_time start = wanted ? cards[wanted - 1] : (wait_time){0};
    for (size_t i = 0; i < wanted; i++)
        cards[i] = (wait_time){start.seconds + UNKNOWN_SECONDS, true};
    return start;
}

static bool competes(const ticket *a, const ticket *b) {
    for (size_t i = 0; i < a->allowed.count; i++)
        if (strvec_contains(&b->allowed, a->allowed.items[i]))
            return true;
    return false;
}

static wait_time estimate_wait(const settings *s) {
    AUTO_CENSUS census = census_take((gpu_question){.hurried = true});
    AUTO(need_free) gpu_need need = need_from_settings(s, (opt_int){0});
    AUTO(ticket_free) ticket own = {0};
    AUTO_BUFFER unwanted = {0};
    if (!need_resolve(&need, &census.snapshot, &own, &unwanted, NULL) || !own.choices)
        return (wait_time){UNKNOWN_SECONDS, true};
    AUTO_FREE wait_time *cards = mem_alloc(own.allowed.count, sizeof *cards);
    for (size_t i = 0; i < own.allowed.count; i++)
        cards[i] = time_until_free(&census, own.allowed.items[i]);
    for (size_t i = 0; i < census.waiter_count; i++)
        if (census.waiters[i]->responsive && competes(census.waiters[i], &own))
            seat(census.waiters[i], cards, own.allowed.count);
    wait_time start = seat(&own, cards, own.allowed.count);
    /* It must wait, so something that no holder shows is in its way. */
    return start.seconds > 0 ? start : (wait_time){UNKNOWN_SECONDS, true};
}

static bool offer_gpus(const settings *s, json_t *offer, errinfo *err) {
    AUTO(reserve_answer_free) reserve_answer answer = {0};
    AUTO(need_free) gpu_need need = need_from_settings(s, (opt_int){0});
    if (!reserve_preview(s, &answer, err))
        return false;
    if (answer.verdict != RESERVE_GRANTED) {
        set_later(offer, estimate_wait(s), answer.why);
        return true;
    }
    size_t count = placement_gpu_total(&answer.where);
    AUTO_FREE char *why =
        count ? str_format("it has %zu free GPU%s for the run", count, count == 1 ? "" : "s")
              : str_dup("the run can start on its CPU");
    jsonx_set_text(offer, "starts", count || need_is_cpu_only(&need) ? "now" : "cpu");
    jsonx_set_text(offer, "why", why);
    return true;
}

static bool offer_job(const settings *s, const char *id, json_t *offer, errinfo *err) {
    AUTO_FREE char *dir = store_run_dir(id);
    AUTO_FREE char *config_path = NULL;
    settings_context context =
        run_context(id, dir, 1, batch_gpu_count(s).value * batch_node_count(s), &config_path);
    AUTO_SETTINGS *resolved = settings_resolve(s, &context, err);
    const sched_ops *ops = resolved ? batch_scheduler(s, err) : NULL;
    AUTO_SCRIPT script = {0};
    opt_real start = {0};
    if (!ops || !batch_write_script(resolved, ops, dir, id, &script, err) ||
        !sched_foresee_start(ops, &script, &start, err))
        return false;
    double wait = start.known ? start.value - clock_now() : UNKNOWN_SECONDS;
    if (wait > SCHEDULER_ROUND_SECONDS) {
        set_later(offer, (wait_time){wait, !start.known}, "it would wait in the scheduler's queue");
        return true;
    }
    jsonx_set_text(offer, "starts", "now");
    jsonx_set_text(offer, "why", "its scheduler can start the job at once");
    return true;
}

static bool check_interpreter(const settings *s, const char *id, errinfo *err) {
    AUTO_SPEC spec = {0};
    code_foresee_spec(s, id, &spec);
    if (!spec.argv.count || strchr(spec.argv.items[0], '/') || settings_text(s, "trainer.setup"))
        return true;
    AUTO_FREE char *program = spec_find_program(&spec);
    AUTO_FREE char *bundled = path_bundled(spec.argv.items[0]);
    return program || bundled ||
           error_usage(err, "there is no program '%s' on the PATH; trainer.setup loads one",
                       spec.argv.items[0]);
}

bool offer_make(const settings *s, bool brings_code, json_t *offer, errinfo *err) {
    AUTO(run_preview_free) run_preview preview = {0};
    AUTO_STRVEC warnings = {0};
    AUTO_FREE char *id = store_peek_id(settings_text(s, "run.name"), run_id_has_models, s);
    AUTO_FREE char *earlier = settings_text(s, AFTER_KEY) ? after_resolve(s, NULL, err) : NULL;
    if (settings_text(s, AFTER_KEY) && !earlier)
        return false;
    if (!(batch_is_wanted(s) ? offer_job(s, id, offer, err) : offer_gpus(s, offer, err)))
        return false;
    return brings_code ? check_interpreter(s, id, err)
                       : run_check(s, true, &preview, &warnings, err);
}
