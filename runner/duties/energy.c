/* Carries the samplers' totals into the summary, and says so once if a GPU sits idle. */
#include "energy/trace.h"
#include "os/clock.h"
#include "status/energy_totals.h"
#include "supervisor/duty.h"

#include <string.h>

static const double reading_seconds = 1;
/* Loading data and compiling can leave a GPU idle for minutes. */
static const double idle_note_seconds = 300;
static const char idle_words[] = "has been mostly idle";

typedef struct {
    energy_totals closed; /* of the attempts before `latest` */
    energy_totals open;
    int64_t latest;
    double due;
    bool idle_noted;
} energy_duty;

static void *open_energy(supervisor *sup) {
    energy_duty *self = mem_alloc(1, sizeof *self);
    for (size_t i = 0; i < supervisor_state(sup)->note_count; i++)
        self->idle_noted |= strstr(supervisor_state(sup)->notes[i].text, idle_words) != NULL;
    return self;
}

static void read_totals(energy_duty *self, const run *r) {
    for (size_t i = 0; i < r->state.attempt_count; i++) {
        const run_attempt *attempt = &r->state.attempts[i];
        if (attempt->number < self->latest)
            continue;
        self->latest = attempt->number;
        self->open = (energy_totals){0};
        run_energy_add_totals(r, attempt,
                              i + 1 < r->state.attempt_count ? &self->closed : &self->open);
    }
    self->due = clock_steady() + reading_seconds;
}

static void tick_energy(void *data, supervisor *sup) {
    energy_duty *self = data;
    if (clock_steady() >= self->due)
        read_totals(self, supervisor_run(sup));
    if (!self->idle_noted && self->open.idle_seconds >= idle_note_seconds) {
        self->idle_noted = true;
        supervisor_note(sup, NOTE_WARNING, "%s %s; `runner energy %s` shows its load",
                        self->open.idle, idle_words, supervisor_run(sup)->id);
    }
}

static bool settle_energy(void *data, supervisor *sup) {
    read_totals(data, supervisor_run(sup));
    return true;
}

static void summarise_energy(void *data, const supervisor *sup, run_summary *summary) {
    (void)sup;
    const energy_duty *self = data;
    energy_totals all = self->closed;
    energy_add(&all.joules, self->open.joules);
    energy_raise(&all.gpu_memory_bytes, self->open.gpu_memory_bytes);
    run_energy_put_totals(&all, summary);
}

const duty duty_energy = {
    .open = open_energy,
    .tick = tick_energy,
    .settle = settle_energy,
    .summarise = summarise_energy,
    .close = duty_free,
};
