#include "sweep/packing.h"

#include "os/family.h"
#include "os/headroom.h"

#include <math.h>

enum { GROWTH = 3, MOVES_A_TRIAL = 3 };
static const double STEP_SECONDS = 1.5, WORTHWHILE = 1.1, LEAST_CORES = 0.1;

static opt_real position_of(const run_summary *trial) {
    if (trial->fraction.known)
        return trial->fraction;
    return trial->step.known ? known_real((double)trial->step.value) : trial->epoch;
}

bool packing_is_training(const run_summary *trial) {
    return trial->status == RUN_RUNNING && position_of(trial).known;
}

bool packing_observe(packing *p, packing_load load, packing_mark *mark, const run_summary *trial) {
    opt_real position = position_of(trial);
    if (!packing_is_training(trial) || opt_real_equal(position, mark->position))
        return false;
    packing_mark before = *mark;
    *mark = (packing_mark){position, trial->updated.value};
    double count = (double)load.training / (double)load.cards, seconds = mark->time - before.time;
    /* Until enough of the new trials have started up, the card is as it was at the last step. */
    bool is_loaded = count >= (p->best_count + p->per_card) / 2;
    if (p->settled || !is_loaded || !before.position.known ||
        position.value < before.position.value || seconds <= 0)
        return false;
    p->progress += position.value - before.position.value;
    p->seconds += seconds;
    p->count_seconds += count * seconds;
    p->moves++;
    return p->seconds >= STEP_SECONDS * (double)load.training &&
           p->moves >= MOVES_A_TRIAL * (int64_t)load.training;
}

void packing_decide(packing *p, packing_load load, double most) {
    double count = p->count_seconds / p->seconds, speed = count * p->progress / p->seconds;
    double tried = fmax(p->per_card, 1);
    if (speed < WORTHWHILE * p->best_speed) {
        *p = (packing){.per_card = p->best_count, .settled = true};
        return;
    }
    double next = fmax(fmin(GROWTH * tried, floor(most / (double)load.cards)), tried);
    *p = (packing){
        .per_card = next, .settled = next == tried, .best_count = tried, .best_speed = speed};
}

static bool is_trainer(const void *trial, const proc_info *process) {
    return process->pid == ((const run_summary *)trial)->pid.value;
}

double packing_host_limit(const run_summary *trial, size_t running) {
    AUTO_PROC_LIST family = family_collect(is_trainer, trial);
    double cores = 0, bytes = 1;
    for (const proc_info *each = family.items; each != family.items + family.count; each++) {
        cores += each->cpu_seconds / fmax(proc_age(each), 1);
        bytes += (double)each->resident_bytes;
    }
    opt_int free_bytes = headroom_bytes("");
    double by_memory =
        free_bytes.known ? (double)running + 0.8 * (double)free_bytes.value / bytes : INFINITY;
    return fmin(round((double)proc_cpu_count() / fmax(cores, LEAST_CORES)), by_memory);
}

bool packing_is_futile(const packing *p) {
    return p->settled && p->per_card <= 1;
}

/* One more than there are cards is what finds a further free card, or waits for one. */
bool packing_has_room(const packing *p, packing_load load, size_t active) {
    return packing_is_futile(p) ||
           (double)active < fmax(p->per_card * (double)load.cards, (double)load.cards + 1);
}
