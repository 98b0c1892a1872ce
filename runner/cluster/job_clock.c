#include "cluster/job_clock.h"

#include "cluster/batch.h"
#include "os/clock.h"

#include <math.h>

/* Seconds. */
static const double RETRY_PAUSE = 30, ROUTINE_PAUSE = 1800, LAST_CHECK = SCHED_QUERY_TIMEOUT + 5;
static const double CLOCKS_DIFFER_BY = 2, PREEMPTION_PAUSE = 10;

job_clock job_clock_start(const sched_allocation *here, opt_real requested) {
    job_clock timer = {.walltime = requested};
    if (here->deadline.known)
        timer.deadline = known_real(clock_steady() + here->deadline.value - clock_now());
    else if (requested.known)
        timer.deadline = known_real(clock_steady() + requested.value);
    return timer;
}

static json_t *ask(void *context) {
    const sched_allocation *here = context;
    sched_job own = {.ref = here->ref};
    sched_query(here->ops, &own, 1);
    if (own.phase != SCHED_RUNNING)
        return NULL;
    json_t *answer = json_object();
    jsonx_set(answer, "limit", jsonx_real(own.time_limit));
    jsonx_set(answer, "used", jsonx_real(own.time_used));
    return answer;
}

static void take_answer(job_clock *timer, const json_t *answer, const settings *s) {
    double now = clock_steady();
    opt_real limit = jsonx_get_real(answer, "limit");
    opt_real used = jsonx_get_real(answer, "used");
    timer->next_query = now + (answer ? ROUTINE_PAUSE : RETRY_PAUSE);
    timer->answered |= answer != NULL;
    if (!limit.known)
        return;
    /* PBS updates the time used only every minute or two, so it can only bring the end nearer,
     * unless it differs by more than that. */
    double deadline = now + limit.value - used.value;
    bool same_limit = timer->deadline.known && timer->walltime.value == limit.value;
    bool lagging = deadline > timer->deadline.value && deadline - timer->deadline.value < 180;
    if (!same_limit || (used.known && !lagging))
        timer->deadline = known_real(deadline);
    timer->walltime = limit;
    double last_check = timer->deadline.value - batch_margin(s, limit) - LAST_CHECK;
    if (last_check > now + 1)
        timer->next_query = fmin(timer->next_query, last_check);
}

static json_t *ask_preemption(void *here) {
    json_t *answer = json_object();
    jsonx_set_int(answer, "preemption", sched_ask_preemption(here));
    return answer;
}

static void look_for_preemption(job_clock *timer, const sched_allocation *here) {
    AUTO_JSON *answer = NULL;
    if (worker_collect(&timer->preemption_query, &answer)) {
        int64_t told = jsonx_get_int(answer, "preemption").value;
        timer->preempted = told == SCHED_PREEMPTION_BEGUN;
        if (told == SCHED_PREEMPTION_POSSIBLE)
            timer->next_check = clock_steady() + PREEMPTION_PAUSE;
        else if (told != SCHED_PREEMPTION_UNANSWERED)
            timer->next_check = timer->preempted ? INFINITY : clock_steady() + ROUTINE_PAUSE;
    }
    if (!worker_is_busy(&timer->preemption_query) && clock_steady() >= timer->next_check) {
        timer->next_check = clock_steady() + RETRY_PAUSE;
        worker_start(&timer->preemption_query, ask_preemption, (void *)here, NULL);
    }
}

opt_real job_clock_tick(job_clock *timer, const sched_allocation *here, const settings *s) {
    AUTO_JSON *answer = NULL;
    look_for_preemption(timer, here);
    if (worker_collect(&timer->query, &answer))
        take_answer(timer, answer, s);
    if (!worker_is_busy(&timer->query) && clock_steady() >= timer->next_query) {
        timer->next_query = clock_steady() + RETRY_PAUSE;
        worker_start(&timer->query, ask, (void *)here, NULL);
    }
    double left = timer->deadline.value - clock_steady();
    bool due = timer->deadline.known && !worker_is_busy(&timer->query) &&
               left <= batch_margin(s, timer->walltime);
    return due ? known_real(left) : (opt_real){0};
}

bool job_clock_has_run_out(const job_clock *timer) {
    return timer->deadline.known && clock_steady() >= timer->deadline.value - CLOCKS_DIFFER_BY;
}

void job_clock_stop(job_clock *timer) {
    worker_cancel(&timer->query);
    worker_cancel(&timer->preemption_query);
}
