#include "sweep/suggest.h"

#include "sweep/board.h"
#include "sweep/tpe.h"

/* Those that finished, then those that halving cut, then those without a final score. */
typedef enum { TIER_FINISHED, TIER_CUT, TIER_OTHER } tier;

static tier tier_of(const sweep_row *row, int64_t repeats) {
    if (row->counted < repeats)
        return TIER_OTHER;
    return row->trial->cut ? TIER_CUT : TIER_FINISHED;
}

/* The board lists the trials of one setting together, and the first stands for them all. */
static void suggest_from(const sweep_board *board, const sweep_space *space, int64_t point,
                         strvec *assignments) {
    int64_t repeats = sweep_space_repeats(space);
    AUTO_FREE const strvec **values = mem_alloc(board->row_count, sizeof *values);
    tpe_history history = {.values = values};
    for (tier wanted = TIER_FINISHED; wanted <= TIER_OTHER; wanted++) {
        history.scored = history.count;
        for (size_t i = 0; i < board->row_count; i++) {
            const sweep_row *row = &board->rows[i];
            if (tier_of(row, repeats) == wanted && (!i || row->setting != row[-1].setting))
                values[history.count++] = &row->trial->values;
        }
    }
    tpe_suggest(space, point / repeats, &history, assignments);
}

void sweep_suggest(const run *sweep, const sweep_space *space, int64_t point, strvec *assignments) {
    if (!space->learns) {
        sweep_space_values(space, point, assignments);
        return;
    }
    AUTO_BOARD board = sweep_board_read(sweep);
    int64_t repeats = sweep_space_repeats(space);
    for (size_t i = 0; i < board.state.trial_count && !assignments->count; i++)
        if (board.state.trials[i].point / repeats == point / repeats)
            strvec_extend(assignments, &board.state.trials[i].values);
    if (!assignments->count)
        suggest_from(&board, space, point, assignments);
    sweep_space_repeat(space, point, assignments);
}

sweep_plan sweep_plan_ahead(const sweep_space *space, int64_t most) {
    int64_t repeats = sweep_space_repeats(space);
    int64_t known = space->learns && space->trials > TPE_RANDOM_TRIALS * repeats
                        ? TPE_RANDOM_TRIALS * repeats
                        : space->trials;
    sweep_plan plan = {.count = (size_t)(known < most ? known : most)};
    plan.trials = mem_alloc(plan.count, sizeof *plan.trials);
    const strvec *earlier[TPE_RANDOM_TRIALS];
    for (int64_t i = 0; i < (int64_t)plan.count; i++) {
        if (!space->learns) {
            sweep_space_values(space, sweep_space_point(space, i), &plan.trials[i]);
            continue;
        }
        tpe_suggest(space, i / repeats, &(tpe_history){earlier, (size_t)(i / repeats), 0},
                    &plan.trials[i]);
        sweep_space_repeat(space, i, &plan.trials[i]);
        earlier[i / repeats] = &plan.trials[i];
    }
    return plan;
}

void sweep_plan_free(sweep_plan *plan) {
    for (size_t i = 0; i < plan->count; i++)
        strvec_free(&plan->trials[i]);
    free(plan->trials);
}
