#include "run/slice.h"

enum { GRAIN = 256 << 20 };

static int64_t fitted(const run_state *state, int64_t bytes) {
    const placement_node *node = state->where.node_count ? &state->where.nodes[0] : NULL;
    int64_t card = node && node->gpu_count ? node->gpus[0].memory_bytes.value : 0;
    return bytes < card / 2 ? (bytes + GRAIN - 1) / GRAIN * GRAIN : 0;
}

/* The peak includes the CUDA context, which the slice need not hold: that adds to the margin. */
int64_t slice_for_peak(const run_state *state, int64_t peak) {
    return peak < INT64_MAX / 2 ? fitted(state, peak + peak / 5) : 0;
}

int64_t slice_grown(const run_state *state) {
    return state->measured_slice.value < INT64_MAX / 2
               ? fitted(state, 2 * state->measured_slice.value)
               : 0;
}
