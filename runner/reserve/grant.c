#include "reserve/grant.h"

#include "base/str.h"
#include "gpu/choose.h"

static gpu_list positions_of(const gpu_snapshot *snapshot, const strvec *uuids) {
    gpu_list list = {0};
    for (size_t i = 0; i < uuids->count; i++) {
        const gpu_device *device = gpu_find(snapshot, uuids->items[i]);
        if (device)
            gpu_list_add(&list, (size_t)(device - snapshot->devices));
    }
    return list;
}

const ticket *grant_owner_of(const gpu_snapshot *snapshot, const ticket_list *tickets,
                             const gpu_process *process) {
    const ticket *likely = NULL;
    for (size_t i = 0; process->visible && i < tickets->count; i++) {
        const ticket *t = &tickets->items[i];
        if (!strvec_contains(&t->held, snapshot->devices[process->device].uuid))
            continue;
        if (gpu_process_descends_from(process, t->pid) ||
            (*process->run && str_equal(process->run, t->run)))
            return t;
        if (t->orphaned && t->user == process->user)
            likely = t;
    }
    return likely;
}

static void seat(grant *result, const gpu_list *positions, const ticket *t) {
    for (size_t i = 0; i < positions->count; i++) {
        grant_seat *taken = &result->seats[positions->at[i]];
        taken->holder = taken->holder ? taken->holder : t;
        taken->whole |= !t->slice;
        taken->promised += t->slice ? t->slice + GRANT_CONTEXT_BYTES : 0;
    }
}

static void seat_holders(const grant_world *world, const ticket *own, grant *result) {
    for (size_t i = 0; i < world->tickets->count; i++) {
        const ticket *t = &world->tickets->items[i];
        if (!t->held.count || str_equal(t->name, own->name) ||
            (world->after_yielding && ticket_yields_to(t, own)))
            continue;
        gpu_list held = positions_of(world->snapshot, &t->held);
        seat(result, &held, t);
    }
}

static bool is_reserved(const grant_world *world, size_t position) {
    for (size_t i = 0; i < world->tickets->count; i++)
        if (strvec_contains(&world->tickets->items[i].held,
                            world->snapshot->devices[position].uuid))
            return true;
    return false;
}

/* A paused trainer can have something left on a GPU, and must not wait for itself. */
static bool has_remains_on(const gpu_snapshot *snapshot, size_t position, const ticket *waiter) {
    for (size_t i = 0; i < snapshot->process_count; i++)
        if (snapshot->processes[i].device == position &&
            gpu_process_descends_from(&snapshot->processes[i], waiter->pid))
            return true;
    return false;
}

static void seat_strangers(const grant_world *world, const ticket *waiter, grant *result) {
    const gpu_snapshot *snapshot = world->snapshot;
    for (size_t i = 0; i < snapshot->device_count; i++)
        result->seats[i].foreign = gpu_memory_is_occupied(&snapshot->devices[i]) &&
                                   !is_reserved(world, i) && !has_remains_on(snapshot, i, waiter);
    for (size_t i = 0; i < snapshot->process_count; i++) {
        const gpu_process *process = &snapshot->processes[i];
        grant_seat *taken = &result->seats[process->device];
        /* In a container even a run's own processes can have numbers that /proc does not show. */
        bool presumed_own = !process->visible && is_reserved(world, process->device);
        if (!gpu_process_computes(process) || presumed_own ||
            gpu_process_descends_from(process, waiter->pid) ||
            grant_owner_of(snapshot, world->tickets, process))
            continue;
        taken->foreign = true;
        if (!taken->stranger || process->memory.value > taken->stranger->memory.value)
            taken->stranger = process;
    }
}

static bool fits_beside_holders(const gpu_device *device, const grant_seat *taken, int64_t slice) {
    if (!taken->holder)
        return true;
    return slice && !taken->whole && !device->exclusive &&
           taken->promised + slice + GRANT_CONTEXT_BYTES <= device->memory_total.value;
}

bool grant_has_room(const grant_world *world, const grant *result, size_t position,
                    const ticket *waiter) {
    const gpu_device *device = &world->snapshot->devices[position];
    const grant_seat *taken = &result->seats[position];
    if (device->health != GPU_HEALTHY || taken->foreign || taken->kept_for ||
        !fits_beside_holders(device, taken, waiter->slice))
        return false;
    /* A slice that is not enforced can be overrun, so what is really free counts as well. */
    return !taken->holder || world->hopeful || world->after_yielding ||
           device->memory_total.value - gpu_memory_taken(world->snapshot, position) >=
               waiter->slice;
}

static gpu_list emptiest_of(const grant *result, const gpu_list *pool) {
    gpu_list emptiest = {0};
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < pool->count; i++) {
        int64_t promised = result->seats[pool->at[i]].promised;
        if (promised < least)
            emptiest.count = 0, least = promised;
        if (promised == least)
            gpu_list_add(&emptiest, pool->at[i]);
    }
    return emptiest;
}

/* `wary` leaves out the cards that are suspect. */
static bool choose_count(const grant_world *world, const grant *result, const ticket *waiter,
                         const gpu_list *roomy, size_t count, bool wary, gpu_list *chosen) {
    gpu_list pool = {0};
    gpu_list shared = {0};
    for (size_t i = 0; i < roomy->count; i++) {
        if (wary && gpu_is_suspect(&world->snapshot->devices[roomy->at[i]]))
            continue;
        gpu_list_add(&pool, roomy->at[i]);
        if (result->seats[roomy->at[i]].holder)
            gpu_list_add(&shared, roomy->at[i]);
    }
    gpu_wish wish = {count, waiter->needs_peers, waiter->ordered};
    gpu_list emptiest = waiter->spreads ? emptiest_of(result, &pool) : (gpu_list){0};
    if (emptiest.count && gpu_choose(world->snapshot, &emptiest, wish, chosen))
        return true;
    /* Slices are packed together, which leaves whole cards for the runs that need one. */
    bool pack = count == 1 && !wish.keeps_order && shared.count;
    return gpu_choose(world->snapshot, pack ? &shared : &pool, wish, chosen);
}

static bool choose_for(const grant_world *world, const grant *result, const ticket *waiter,
                       const gpu_list *allowed, gpu_list *chosen) {
    gpu_list roomy = {0};
    bool any_suspect = false;
    for (size_t i = 0; i < allowed->count; i++) {
        if (!grant_has_room(world, result, allowed->at[i], waiter))
            continue;
        gpu_list_add(&roomy, allowed->at[i]);
        any_suspect |= gpu_is_suspect(&world->snapshot->devices[allowed->at[i]]);
    }
    for (size_t i = 0; i < waiter->choices; i++)
        if (choose_count(world, result, waiter, &roomy, waiter->counts[i], true, chosen) ||
            (any_suspect &&
             choose_count(world, result, waiter, &roomy, waiter->counts[i], false, chosen)))
            return true;
    return false;
}

static size_t count_shared(const gpu_list *a, const gpu_list *b) {
    size_t count = 0;
    for (size_t i = 0; i < a->count; i++)
        count += gpu_list_has(b, a->at[i]);
    return count;
}

/* One that cannot be served yet closes its GPUs to all behind it, or they could starve it. Returns
 * how many of the `wanted` it may use. */
static size_t serve_earlier(const grant_world *world, const ticket *earlier, const gpu_list *wanted,
                            grant *result) {
    gpu_list allowed = positions_of(world->snapshot, &earlier->allowed);
    gpu_list chosen = {0};
    size_t shared = count_shared(&allowed, wanted);
    if (choose_for(world, result, earlier, &allowed, &chosen)) {
        seat(result, &chosen, earlier);
        return shared;
    }
    result->preceding = shared ? earlier : result->preceding;
    for (size_t i = 0; i < allowed.count; i++)
        if (!result->seats[allowed.at[i]].kept_for)
            result->seats[allowed.at[i]].kept_for = earlier;
    return shared;
}

static void clear(const grant_world *world, grant *result) {
    result->chosen.count = result->ahead = 0;
    result->preceding = result->herald = NULL;
    for (size_t i = 0; i < world->snapshot->device_count; i++)
        result->seats[i] = (grant_seat){0};
}

void grant_decide(const grant_world *world, const ticket *waiter, grant *result) {
    clear(world, result);
    seat_holders(world, waiter, result);
    if (!world->hopeful)
        seat_strangers(world, waiter, result);
    AUTO_FREE const ticket **waiters = mem_alloc(world->tickets->count + 1, sizeof *waiters);
    size_t count = 0;
    waiters[count++] = waiter;
    for (size_t i = 0; i < world->tickets->count; i++) {
        const ticket *t = &world->tickets->items[i];
        /* One that would only start and then pause for this waiter might as well let it pass. */
        bool lets_pass = !waiter->yields && ticket_yields_to(t, waiter);
        bool is_in_line = ticket_is_waiting(t) && t->responsive && !lets_pass;
        if ((is_in_line || t->held.count) && !str_equal(t->name, waiter->name))
            waiters[count++] = t;
    }
    count = ticket_sort_by_turn(waiters, count);
    gpu_list allowed = positions_of(world->snapshot, &waiter->allowed);
    const ticket *latest[GRANT_NOTICE] = {0};
    for (size_t i = 0; i < count && waiters[i] != waiter; i++) {
        if (serve_earlier(world, waiters[i], &allowed, result) != allowed.count)
            continue;
        latest[result->ahead++ % GRANT_NOTICE] = waiters[i];
        /* Another user's could step back unseen, behind a more urgent run of that user's. */
        const ticket *distant = latest[result->ahead % GRANT_NOTICE];
        if (distant && distant->user == waiter->user)
            result->herald = distant;
    }
    choose_for(world, result, waiter, &allowed, &result->chosen);
}

bool grant_claim_stands(const grant_world *world, const ticket *claimant) {
    grant others;
    clear(world, &others);
    seat_holders(world, claimant, &others);
    gpu_list held = positions_of(world->snapshot, &claimant->held);
    for (size_t i = 0; i < held.count; i++)
        if (!fits_beside_holders(&world->snapshot->devices[held.at[i]], &others.seats[held.at[i]],
                                 claimant->slice))
            return false;
    return true;
}
