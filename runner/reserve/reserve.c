#include "reserve/reserve.h"

#include "base/str.h"
#include "gpu/survey.h"
#include "os/clock.h"
#include "queue/mark.h"
#include "queue/queue.h"
#include "reserve/explain.h"
#include "reserve/faults.h"
#include "reserve/need.h"

#include <math.h>
#include <poll.h>
#include <unistd.h>

enum {
    BAD_SURVEYS = 3, /* in a row, before a waiter gives up on its GPUs */
    BAD_CLAIMS = 10, /* that the queue's folder refuses, before it stops holding others up */
    REFRESH_SECONDS = 30,
    /* When nothing is known to have changed, the whole queue is read no faster than this. */
    TICKETS_A_SECOND_IN_FRONT = 20,
    SECONDS_A_TICKET_BEHIND = 3,
};

/* A dead holder's lock goes a moment after the news of it. */
static const double SETTLING_SECONDS = 0.05;

struct reservation {
    gpu_need need;
    ticket ticket;
    queue_entry *entry; /* NULL until the first survey is in, and for a CPU run */
    bool pinned;        /* it is after the very GPUs that it held before a pause */
    reserve_verdict verdict;
    gpu_list chosen;
    buffer notice; /* from need_resolve */
    buffer why;
    buffer why_in_essence; /* without the figures, which would make it change all the time */

    gpu_survey survey;
    gpu_snapshot snapshot;
    int bad_surveys, bad_claims;
    double deferral; /* seconds from a change to its reading, so that the next in line is first */
    double reread_after;              /* seconds */
    char herald[TICKET_NAME_SIZE];    /* empty at the front of the queue */
    char preceding[TICKET_NAME_SIZE]; /* may be empty */
    bool hopeful;                     /* only processes outside the queue can be in its way */
    double changed_at, noticed_at, read_at, surveyed_at, refreshed_at; /* clock_steady */
};

void reserve_answer_free(reserve_answer *answer) {
    placement_free(&answer->where);
}

static reservation *new_reservation(const settings *s, const char *run_id, opt_int count) {
    reservation *r = mem_alloc(1, sizeof *r);
    r->need = need_from_settings(s, count);
    r->verdict = need_is_cpu_only(&r->need) ? RESERVE_GRANTED : RESERVE_WAITING;
    r->ticket = (ticket){.user = geteuid(), .pid = getpid(), .arrived = clock_steady()};
    r->ticket.slice = r->need.slice;
    r->ticket.priority = r->need.priority;
    r->ticket.needs_peers = r->need.needs_peers;
    r->ticket.yields = r->need.yields;
    STR_COPY(r->ticket.run, run_id);
    return r;
}

void reserve_release(reservation **r) {
    reservation *gone = TAKE(*r);
    if (!gone)
        return;
    bool was_in_front = gone->entry && ticket_is_waiting(&gone->ticket) && !gone->herald[0];
    AUTO_TICKETS tickets = {0};
    queue_withdraw(&gone->entry);
    if (was_in_front && queue_read(&tickets, NULL))
        queue_wake_next(&gone->ticket, &tickets);
    gpu_survey_cancel(&gone->survey);
    gpu_snapshot_free(&gone->snapshot);
    need_free(&gone->need);
    ticket_free(&gone->ticket);
    buffer_free(&gone->notice);
    buffer_free(&gone->why);
    buffer_free(&gone->why_in_essence);
    free(gone);
}

static reserve_answer answer_of(const reservation *r) {
    reserve_answer answer = {.verdict = r->verdict};
    STR_COPY(answer.why, buffer_text(&r->why));
    if (r->verdict == RESERVE_GRANTED || r->chosen.count)
        answer.where = need_placement(&r->need, &r->snapshot, &r->chosen);
    return answer;
}

static void conclude(reservation *r, reserve_verdict verdict, const char *why) {
    r->verdict = verdict;
    buffer_truncate(&r->why, 0);
    buffer_truncate(&r->why_in_essence, 0);
    buffer_add_text(&r->why, why);
}

static void conclude_granted(reservation *r, const grant_world *world, const grant *decided) {
    r->chosen = decided->chosen;
    if (r->ticket.choices)
        reserve_words_granted(world, decided, &r->ticket, &r->notice);
    conclude(r, RESERVE_GRANTED, buffer_text(&r->notice));
}

static void say_why_it_waits(reservation *r, const grant_world *world, const grant *decided) {
    AUTO_BUFFER essence = {0};
    reserve_words_waiting(world, decided, &r->ticket, false, &essence);
    if (str_equal(essence.data, r->why_in_essence.data))
        return;
    conclude(r, RESERVE_WAITING, "");
    buffer_add_text(&r->why_in_essence, essence.data);
    reserve_words_waiting(world, decided, &r->ticket, true, &r->why);
}

/* No GPUs are free for it now: it takes the CPU, gives up or waits, as its settings say. */
static void go_without(reservation *r, const grant_world *world, const grant *decided) {
    if (need_accepts_cpu(&r->need) && !r->pinned) {
        conclude_granted(r, world, decided);
    } else if (r->need.fails_when_busy && !r->pinned) {
        conclude(r, RESERVE_REFUSED, "");
        reserve_words_obstacles(world, decided, &r->ticket, true, &r->why);
        buffer_add_text(&r->why, ", and gpu.whenBusy is fail; set it to wait to queue instead");
    } else {
        say_why_it_waits(r, world, decided);
    }
}

/* What it would get, of the least that it accepts, on an idle host. */
static void choose_on_idle_host(reservation *r) {
    grant decided;
    ticket modest = r->ticket;
    modest.counts[0] = modest.counts[modest.choices - 1];
    grant_decide(&(grant_world){&r->snapshot, &(ticket_list){0}, .hopeful = true}, &modest,
                 &decided);
    r->chosen = decided.chosen;
}

static bool foresee(reservation *r, errinfo *err) {
    AUTO_TICKETS tickets = {0};
    grant_world world = {.snapshot = &r->snapshot, .tickets = &tickets};
    grant decided;
    r->snapshot = gpu_survey_now(gpu_question_after(&r->snapshot));
    faults_mark(&r->snapshot);
    if (!need_resolve(&r->need, &r->snapshot, &r->ticket, &r->notice, err) ||
        (r->ticket.choices && !(queue_check(err) && queue_read(&tickets, err))))
        return false;
    r->ticket.arrived = clock_steady();
    queue_add_unlisted(&r->ticket, &tickets);
    grant_decide(&world, &r->ticket, &decided);
    if (decided.chosen.count || !r->ticket.choices)
        conclude_granted(r, &world, &decided);
    else
        go_without(r, &world, &decided);
    if (r->verdict == RESERVE_WAITING)
        choose_on_idle_host(r);
    return r->verdict != RESERVE_REFUSED || error_fail(err, "%s", buffer_text(&r->why));
}

bool reserve_preview(const settings *s, reserve_answer *answer, errinfo *err) {
    AUTO(reserve_release) reservation *r = new_reservation(s, "", (opt_int){0});
    *answer = (reserve_answer){.verdict = RESERVE_REFUSED};
    if (r->verdict == RESERVE_WAITING && !foresee(r, err))
        return false;
    *answer = answer_of(r);
    return true;
}

static void start_survey(reservation *r) {
    gpu_question question = gpu_question_after(&r->snapshot);
    r->surveyed_at = clock_steady();
    if (r->surveyed_at - r->refreshed_at >= REFRESH_SECONDS || r->bad_surveys) {
        r->refreshed_at = r->surveyed_at;
        question.known_hanging = 0;
    }
    gpu_survey_start(&r->survey, question);
}

static bool pinned_gpus_are_well(const reservation *r, errinfo *err) {
    if (r->snapshot.driver != GPU_DRIVER_OK)
        return error_fail(err, "%s", r->snapshot.trouble);
    for (size_t i = 0; i < r->ticket.allowed.count; i++) {
        const gpu_device *device = gpu_find(&r->snapshot, r->ticket.allowed.items[i]);
        if (!device || device->health != GPU_HEALTHY)
            return error_fail(err, "%s can no longer be used", r->ticket.allowed.items[i]);
    }
    return true;
}

/* Brings what the ticket asks for in line with the latest snapshot, as cards can fail or return. */
static bool update_ticket(reservation *r, errinfo *err) {
    if (r->pinned)
        return pinned_gpus_are_well(r, err);
    AUTO_BUFFER before = {0};
    AUTO_BUFFER after = {0};
    ticket_format(&r->ticket, &before);
    buffer_truncate(&r->notice, 0);
    if (!need_resolve(&r->need, &r->snapshot, &r->ticket, &r->notice, err))
        return false;
    if (!r->ticket.choices)
        return !r->entry || error_fail(err, "the GPUs that it waited for are gone");
    if (!r->entry) {
        r->entry = queue_post(&r->ticket, err);
        return r->entry != NULL;
    }
    ticket_format(&r->ticket, &after);
    return str_equal(before.data, after.data) || queue_rewrite(r->entry, &r->ticket, err);
}

/* Writes the claim and only then reads the others' tickets, as queue/queue.h requires. */
static bool claim(reservation *r, const gpu_list *chosen) {
    AUTO_TICKETS tickets = {0};
    grant_world world = {.snapshot = &r->snapshot, .tickets = &tickets};
    errinfo err;
    gpu_list_uuids(&r->snapshot, chosen, &r->ticket.held);
    bool usable =
        queue_rewrite(r->entry, &r->ticket, &err) && queue_read_others(r->entry, &tickets, &err);
    queue_add_unlisted(&r->ticket, &tickets);
    if (usable && grant_claim_stands(&world, &r->ticket)) {
        queue_wake_next(&r->ticket, &tickets);
        return true;
    }
    strvec_free(&r->ticket.held);
    if (queue_rewrite(r->entry, &r->ticket, &err) && usable)
        r->bad_claims = 0;
    else
        conclude(r, ++r->bad_claims < BAD_CLAIMS ? RESERVE_WAITING : RESERVE_REFUSED, err.text);
    return false;
}

/* Whether one that is ahead has yet to take its GPUs. Nothing gives notice if it never does. */
static bool awaits_a_waiter(const grant_world *world, const grant *decided) {
    for (size_t i = 0; i < world->snapshot->device_count; i++)
        if (decided->seats[i].holder && !decided->seats[i].holder->held.count)
            return true;
    return false;
}

static void note_place(reservation *r, const grant_world *world, const grant *decided) {
    r->hopeful = decided->chosen.count > 0;
    STR_COPY(r->herald, decided->herald && !r->hopeful ? decided->herald->name : NULL);
    STR_COPY(r->preceding, decided->preceding ? decided->preceding->name : NULL);
    size_t rounds =
        r->hopeful || !r->ticket.allowed.count ? 0 : decided->ahead / r->ticket.allowed.count;
    r->deferral = fmin((double)rounds * SETTLING_SECONDS, 3 * SETTLING_SECONDS);
    double tickets = (double)world->tickets->count;
    if (r->herald[0])
        r->reread_after = tickets * SECONDS_A_TICKET_BEHIND;
    else if (!r->hopeful && !awaits_a_waiter(world, decided))
        r->reread_after = fmax(tickets / TICKETS_A_SECOND_IN_FRONT, 1);
}

/* Only a fresh snapshot justifies a verdict; an older one tells whether to take another. */
static void consult_queue(reservation *r, bool fresh) {
    AUTO_TICKETS tickets = {0};
    grant_world world = {.snapshot = &r->snapshot, .tickets = &tickets, .hopeful = true};
    grant decided;
    errinfo err;
    r->read_at = clock_steady();
    r->reread_after = 1;
    if (!queue_read_others(r->entry, &tickets, &err)) {
        conclude(r, RESERVE_WAITING, err.text);
        return;
    }
    bool some_unlisted = queue_add_unlisted(&r->ticket, &tickets);
    grant_decide(&world, &r->ticket, &decided);
    note_place(r, &world, &decided);
    /* Nor does anything give notice when a mark goes. */
    if (some_unlisted && !r->herald[0])
        r->reread_after = 1;
    if (!fresh && r->hopeful)
        return;
    world.hopeful = false;
    grant_decide(&world, &r->ticket, &decided);
    if (decided.chosen.count && fresh && claim(r, &decided.chosen))
        conclude_granted(r, &world, &decided);
    else if (decided.chosen.count)
        r->hopeful = true;
    else if (fresh)
        go_without(r, &world, &decided);
    else
        say_why_it_waits(r, &world, &decided);
}

static void take_in_survey(reservation *r) {
    errinfo err;
    if (!gpu_survey_renew(&r->survey, &r->snapshot))
        return;
    faults_mark(&r->snapshot);
    if (!update_ticket(r, &err)) {
        /* A place in the queue is not given up over one hiccup of the driver. */
        if (!r->entry || ++r->bad_surveys >= BAD_SURVEYS)
            conclude(r, RESERVE_REFUSED, err.text);
        return;
    }
    r->bad_surveys = 0;
    if (r->entry)
        consult_queue(r, true);
    else
        conclude(r, RESERVE_GRANTED, buffer_text(&r->notice));
}

/* A card's last user can linger for a moment after its ticket has gone, so surveys follow each
 * other closely at first. */
static double survey_interval(const reservation *r) {
    if (r->bad_surveys)
        return 1;
    if (!r->hopeful)
        return r->herald[0] ? (double)INFINITY : REFRESH_SECONDS;
    return r->changed_at > r->surveyed_at ? 0 : fmin((clock_steady() - r->changed_at) / 4, 0.5);
}

static bool has_stopped_waiting(const reservation *r, const char *name) {
    return *name && !queue_still_waits(r->entry, name);
}

static bool has_news(const reservation *r) {
    return r->read_at - r->changed_at < SETTLING_SECONDS;
}

/* At the front, every change wakes it, and it reads until that has settled. Further back it looks
 * at two tickets only, which leaves the processor to those whose turn it is. */
static bool needs_reading(reservation *r, double now) {
    if (r->herald[0]) {
        queue_stop_watching(r->entry);
        if (has_stopped_waiting(r, r->herald)) {
            r->changed_at = now;
            return true;
        }
    } else {
        if (!has_news(r))
            r->noticed_at = now;
        if (queue_has_changed(r->entry))
            r->changed_at = now;
        if (has_news(r))
            return now >= fmax(r->noticed_at, r->read_at) + r->deferral;
    }
    return now - r->read_at >= r->reread_after || has_stopped_waiting(r, r->preceding);
}

static void keep_waiting(reservation *r) {
    double now = clock_steady();
    if (needs_reading(r, now) && !r->bad_surveys)
        consult_queue(r, false);
    if (now - r->surveyed_at >= survey_interval(r))
        start_survey(r);
}

reserve_answer reserve_poll(reservation *r) {
    reserve_tend(r);
    if (r->verdict == RESERVE_WAITING && gpu_survey_is_busy(&r->survey)) {
        /* Most first surveys end within this, and the run then never shows as queued. */
        poll(&(struct pollfd){gpu_survey_fd(&r->survey), POLLIN, 0}, 1, r->entry ? 0 : 50);
        take_in_survey(r);
    }
    bool in_line = r->ticket.choices || r->bad_surveys;
    if (r->verdict == RESERVE_WAITING && in_line && !gpu_survey_is_busy(&r->survey))
        keep_waiting(r);
    if (r->verdict == RESERVE_GRANTED && !r->ticket.held.count)
        queue_withdraw(&r->entry);
    return answer_of(r);
}

reservation *reserve_join(const settings *s, const char *run_id, opt_int count) {
    reservation *r = new_reservation(s, run_id, count);
    if (r->verdict == RESERVE_WAITING)
        start_survey(r);
    return r;
}

void reserve_spread(reservation *r) {
    r->ticket.spreads = true;
}

reservation *reserve_adopt(const settings *s, const char *run_id, const char *name) {
    reservation *r = new_reservation(s, run_id, (opt_int){0});
    ticket found = {0};
    r->entry = name ? queue_adopt(name, &found) : NULL;
    r->ticket = found;
    r->pinned = true;
    r->verdict = found.held.count ? RESERVE_GRANTED : RESERVE_WAITING;
    if (!r->entry)
        reserve_release(&r);
    else if (ticket_is_waiting(&found))
        start_survey(r);
    return r;
}

reservation *reserve_rejoin(const settings *s, const char *run_id, const char *name,
                            const placement_node *node, errinfo *err) {
    reservation *r = new_reservation(s, run_id, known_int((int64_t)node->gpu_count));
    for (size_t i = 0; i < node->gpu_count; i++)
        strvec_add(&r->ticket.allowed, node->gpus[i].uuid);
    r->ticket.ordered = r->pinned = true;
    STR_COPY(r->ticket.name, name);
    r->entry = queue_post(&r->ticket, err);
    if (!r->entry)
        reserve_release(&r);
    return r;
}

double reserve_delay(const reservation *r) {
    if (r->hopeful || gpu_survey_is_busy(&r->survey))
        return 0.1;
    if (r->herald[0])
        return RESERVE_LONGEST_DELAY;
    if (reserve_wake_fd(r) < 0)
        return 0.1;
    return has_news(r) ? SETTLING_SECONDS : 1;
}

int reserve_wake_fd(const reservation *r) {
    if (gpu_survey_is_busy(&r->survey))
        return gpu_survey_fd(&r->survey);
    return r->entry ? queue_watch_fd(r->entry) : -1;
}

int reserve_held_fd(const reservation *r) {
    return r->entry ? queue_held_fd(r->entry) : -1;
}

const char *reserve_ticket(const reservation *r) {
    return r->entry ? r->ticket.name : NULL;
}

void reserve_tend(reservation *r) {
    if (!r->entry)
        return;
    queue_tend(r->entry, NULL);
    /* Not at once, which would delay the trainer's start. */
    if (r->verdict == RESERVE_GRANTED && clock_steady() - r->read_at > 0.5)
        queue_stop_watching(r->entry);
}

void reserve_narrow(reservation *r, int64_t slice) {
    r->ticket.slice = r->need.slice = slice;
    if (r->entry)
        queue_rewrite(r->entry, &r->ticket, NULL);
}

const ticket *reserve_own_ticket(const reservation *r) {
    return r->entry ? &r->ticket : NULL;
}

bool reserve_step_aside(reservation *r, errinfo *err) {
    ticket *t = &r->ticket;
    if (t->held.count) {
        strvec_free(&t->allowed);
        t->allowed = t->held;
        t->held = (strvec){0};
    }
    t->choices = 0;
    t->ordered = true;
    r->pinned = true;
    r->chosen.count = 0;
    r->bad_surveys = 0;
    gpu_survey_cancel(&r->survey);
    queue_stop_watching(r->entry);
    buffer_truncate(&r->notice, 0);
    conclude(r, RESERVE_WAITING, "");
    return queue_rewrite(r->entry, t, err);
}

bool reserve_step_back_in(reservation *r, errinfo *err) {
    ticket *t = &r->ticket;
    t->counts[0] = (uint16_t)t->allowed.count;
    t->choices = 1;
    t->arrived = clock_steady();
    t->yielded = false;
    start_survey(r);
    return queue_rewrite(r->entry, t, err);
}

void reserve_mark_yielded(reservation *r) {
    if (r->verdict != RESERVE_WAITING)
        return;
    r->ticket.yielded = true;
    if (r->entry)
        queue_rewrite(r->entry, &r->ticket, NULL);
}
