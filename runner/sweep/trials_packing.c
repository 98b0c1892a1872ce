/* Joins sweep/packing.h to the controller's trials. */
#include "base/str.h"
#include "cluster/batch.h"
#include "sweep/trials.h"

/* A number that the user gave is kept to, and a batch job has its GPUs to itself. */
static bool is_packed(const controller *c) {
    return settings_is(c->settings, "gpu.memory", "auto") && !batch_is_wanted(c->settings) &&
           !settings_integer(c->settings, "sweep.parallel").known;
}

static packing_load load_of(const controller *c) {
    packing_load load = {0};
    AUTO_STRVEC cards = {0};
    for (size_t i = 0; i < c->live_count; i++) {
        const run_summary *trial = &c->live[i].summary;
        if (trial->status != RUN_RUNNING || !trial->gpus || !*trial->gpus)
            continue;
        load.training += packing_is_training(trial);
        if (!strvec_contains(&cards, trial->gpus))
            strvec_add(&cards, trial->gpus);
    }
    load.cards = cards.count;
    return load;
}

void trials_measure_packing(controller *c) {
    packing_load load = is_packed(c) ? load_of(c) : (packing_load){0};
    for (size_t i = 0; load.cards && i < c->live_count; i++) {
        live_trial *live = &c->live[i];
        if (packing_observe(&c->packing, load, &live->mark, &live->summary))
            packing_decide(&c->packing, load, packing_host_limit(&live->summary, load.training));
    }
}

bool trials_may_pack_another(const controller *c, size_t active) {
    packing_load load = is_packed(c) ? load_of(c) : (packing_load){0};
    return !load.cards || packing_has_room(&c->packing, load, active);
}

settings *trials_next_settings(const controller *c) {
    settings *next = settings_copy(c->settings);
    if (packing_is_futile(&c->packing))
        settings_assign(next, "gpu.memory", "", SETTINGS_SWEEP, NULL);
    if (trials_collide(c))
        settings_assign(next, "trainer.workspace", "own", SETTINGS_SWEEP, NULL);
    return next;
}
