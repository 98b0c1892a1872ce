/* gpu.memory = auto: sizes a run's slice by what earlier runs of its config needed. Without any, it
 * takes whole GPUs; a sweep's trial then gives up what it turns out not to need. */
#include "base/str.h"
#include "base/units.h"
#include "os/clock.h"
#include "run/slice.h"
#include "supervisor/duty.h"

#include <inttypes.h>
#include <string.h>

enum { RUNS_CONSULTED = 16 };
/* Seconds: between searches while it is queued, and from its first score until the samplers have
 * seen what training takes. */
static const double SEARCH_PAUSE = 0.25, SETTLING = 2;

typedef struct {
    double search_due, scored_at; /* clock_steady */
} sizer;

static void *open_sizer(supervisor *sup) {
    (void)sup;
    return mem_alloc(1, sizeof(sizer));
}

static bool is_unsized(const supervisor *sup) {
    return !supervisor_state(sup)->measured_slice.known &&
           settings_is(supervisor_settings(sup), "gpu.memory", "auto");
}

static bool has_same_folder(const supervisor *sup, const run *other) {
    AUTO_SETTINGS *theirs = run_settings(other, NULL);
    AUTO_FREE char *own_dir = settings_path(supervisor_settings(sup), "trainer.dir");
    AUTO_FREE char *their_dir = theirs ? settings_path(theirs, "trainer.dir") : NULL;
    return theirs && str_equal(own_dir, their_dir);
}

/* Unknown if that run shows nothing, and 0 for whole GPUs. */
static opt_int slice_like(const supervisor *sup, const char *id) {
    AUTO_RUN other = {0};
    AUTO_SUMMARY s = {0};
    if (!run_open(&other, id, NULL) || !summary_load(other.dir, &s) ||
        !has_same_folder(sup, &other))
        return (opt_int){0};
    opt_int own = other.state.measured_slice;
    bool has_trained = s.status == RUN_FINISHED ||
                       ((own.known || s.status == RUN_STOPPED) && (s.loss.known || s.best.known));
    if (has_trained && s.peak_gpu_bytes.value > 0)
        return known_int(slice_for_peak(&other.state, s.peak_gpu_bytes.value));
    return own;
}

/* Trials differ, so a few that take whole GPUs must not keep all later ones from sharing. */
static opt_int slice_like_earlier_runs(const supervisor *sup) {
    const char *id = supervisor_run(sup)->id, *dash = strrchr(id, '-');
    int64_t own = 0;
    opt_int largest = {0};
    int whole = 0, sliced = 0;
    if (!dash || !number_parse_int(dash + 1, &own))
        return largest;
    for (int64_t number = own - 1; number > 0 && number >= own - RUNS_CONSULTED; number--) {
        AUTO_FREE char *earlier = str_format("%.*s-%" PRId64, (int)(dash - id), id, number);
        opt_int slice = slice_like(sup, earlier);
        whole += slice.known && !slice.value;
        sliced += slice.value > 0;
        largest = slice.value > largest.value ? slice : largest;
    }
    bool is_trial = json_object_get(supervisor_run(sup)->manifest, "sweep");
    return whole > (is_trial ? sliced : 0) ? known_int(0) : largest;
}

static void adopt(supervisor *sup, int64_t slice, const char *source) {
    supervisor_note(sup, NOTE_INFO, "gpu.memory is %s, going by %s",
                    slice ? units_bytes(slice).text : "a whole GPU", source);
    supervisor_resize(sup, slice);
}

static bool place(void *self, supervisor *sup) {
    sizer *s = self;
    if (!is_unsized(sup) || clock_steady() < s->search_due)
        return false;
    s->search_due = clock_steady() + SEARCH_PAUSE;
    opt_int slice = slice_like_earlier_runs(sup);
    if (slice.known)
        adopt(sup, slice.value, "earlier runs");
    return supervisor_phase_of(sup) != PHASE_PLACE;
}

static void tick(void *self, supervisor *sup) {
    sizer *s = self;
    const run_summary *summary = supervisor_last_summary(sup);
    if (supervisor_phase_of(sup) != PHASE_RUN || !summary->sweep || !supervisor_reservation(sup) ||
        !(summary->loss.known || summary->best.known) || !is_unsized(sup))
        return;
    if (s->scored_at == 0)
        s->scored_at = clock_steady();
    if (clock_steady() >= s->scored_at + SETTLING && summary->peak_gpu_bytes.value > 0)
        adopt(sup, slice_for_peak(supervisor_state(sup), summary->peak_gpu_bytes.value),
              "its own peak");
}

const duty duty_memory = {.open = open_sizer, .tick = tick, .place = place, .close = duty_free};
