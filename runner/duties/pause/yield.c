#include "duties/pause/yield.h"

#include "duties/pause/trainer.h"
#include "gpu/suspend.h"
#include "os/clock.h"
#include "queue/queue.h"
#include "reserve/explain.h"

static const double survey_interval = 2, queue_interval = 0.25;

/* Only where that helps: the waiter gets nothing as things are, and one of these GPUs if those who
 * yield to it do. Each of them works out the same answer, so no more of them pause than must. */
static bool stands_in_the_way(const gpu_snapshot *snapshot, const ticket_list *tickets,
                              const ticket *own, const ticket *waiter) {
    grant_world world = {.snapshot = snapshot, .tickets = tickets};
    grant decided;
    grant_decide(&world, waiter, &decided);
    if (decided.chosen.count)
        return false;
    world.after_yielding = true;
    grant_decide(&world, waiter, &decided);
    for (size_t i = 0; i < decided.chosen.count; i++)
        if (strvec_contains(&own->held, snapshot->devices[decided.chosen.at[i]].uuid))
            return true;
    return false;
}

static char *find_waiter(const gpu_snapshot *snapshot, const ticket_list *tickets,
                         const ticket *own) {
    enum { CONSIDERED = 32 };
    AUTO_FREE const ticket **waiters = mem_alloc(tickets->count + 1, sizeof *waiters);
    size_t count = 0;
    for (size_t i = 0; i < tickets->count; i++) {
        const ticket *t = &tickets->items[i];
        if (t->held.count || (ticket_is_waiting(t) && t->responsive && ticket_yields_to(own, t)))
            waiters[count++] = t;
    }
    count = ticket_sort_by_turn(waiters, count);
    buffer name = {0};
    for (size_t i = 0; i < count && i < CONSIDERED && !name.length; i++)
        if (stands_in_the_way(snapshot, tickets, own, waiters[i]))
            reserve_words_name_run(waiters[i], &name);
    return name.data;
}

/* In a container NVML may list runs under the host's process numbers. This is how many of the
 * unrecognised processes on a GPU could be this run's, or those of runs that share it. */
static size_t possibly_misnumbered(const gpu_snapshot *snapshot, const ticket_list *tickets,
                                   const proc_list *trainer, const char *uuid) {
    for (size_t i = 0; i < snapshot->process_count; i++)
        if (trainer_includes(trainer, snapshot->processes[i].pid))
            return 0;
    size_t count = 0;
    for (size_t i = 0; i < tickets->count; i++)
        count += strvec_contains(&tickets->items[i].held, uuid);
    count -= count > 0;
    for (size_t i = 0; i < trainer->count; i++)
        count += gpu_mappings_of(trainer->items[i].pid).uses_gpu;
    return count;
}

static char *find_intruder(const gpu_snapshot *snapshot, const ticket_list *tickets,
                           const supervisor *sup, const char *uuid) {
    const gpu_device *device = gpu_find(snapshot, uuid);
    AUTO_PROC_LIST trainer = {0};
    size_t unrecognised = 0;
    pid_t last = 0;
    for (size_t i = 0; i < snapshot->process_count; i++) {
        const gpu_process *process = &snapshot->processes[i];
        if (&snapshot->devices[process->device] != device || !gpu_process_computes(process) ||
            grant_owner_of(snapshot, tickets, process))
            continue;
        if (!trainer.count)
            trainer = trainer_processes(sup);
        if (!trainer_includes(&trainer, process->pid)) {
            unrecognised++;
            last = process->pid;
        }
    }
    if (!unrecognised || unrecognised <= possibly_misnumbered(snapshot, tickets, &trainer, uuid))
        return NULL;
    return str_format("pid %d on GPU %s", last, gpu_label(device).text);
}

char *yield_watch_tick(yield_watch *watch, const supervisor *sup) {
    const ticket *own =
        supervisor_reservation(sup) ? reserve_own_ticket(supervisor_reservation(sup)) : NULL;
    double now = clock_steady();
    if (!own || !own->yields)
        return NULL;
    if (!gpu_survey_is_busy(&watch->survey) && now >= watch->survey_due) {
        watch->survey_due = now + survey_interval;
        gpu_survey_start(&watch->survey, gpu_question_after(&watch->snapshot));
    }
    bool fresh = gpu_survey_renew(&watch->survey, &watch->snapshot);
    AUTO_TICKETS tickets = {0};
    if (!watch->snapshot.device_count || (!fresh && now < watch->queue_due))
        return NULL;
    watch->queue_due = now + queue_interval;
    if (!queue_read(&tickets, NULL))
        return NULL;
    char *whom = find_waiter(&watch->snapshot, &tickets, own);
    for (size_t i = 0; fresh && !whom && i < own->held.count; i++)
        whom = find_intruder(&watch->snapshot, &tickets, sup, own->held.items[i]);
    return whom;
}

void yield_watch_rest(yield_watch *watch, double seconds) {
    gpu_survey_cancel(&watch->survey);
    gpu_snapshot_free(&watch->snapshot);
    watch->survey_due = clock_steady() + seconds;
}
