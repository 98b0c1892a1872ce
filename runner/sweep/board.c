#include "sweep/board.h"

#include "base/str.h"
#include "status/status.h"

/* A trial that ended before its first validation has only a training loss to show, which cannot
 * be compared with the others' scores. */
static int standing(const run_summary *s) {
    if (!s->best.known || !isfinite(s->best.value))
        return 0;
    return str_equal(s->metric, "loss") ? 1 : 2;
}

static double merit(const run_summary *s) {
    return s->maximise.value ? s->best.value : -s->best.value;
}

bool sweep_is_better(const run_summary *a, const run_summary *b) {
    if (standing(a) != standing(b))
        return standing(a) > standing(b);
    return standing(a) && merit(a) > merit(b);
}

static int compare_rows(const void *left, const void *right) {
    const sweep_row *a = left;
    const sweep_row *b = right;
    int order =
        sweep_is_better(&b->summary, &a->summary) - sweep_is_better(&a->summary, &b->summary);
    return order ? order : (a->trial > b->trial) - (a->trial < b->trial);
}

sweep_board sweep_board_read(const run *sweep) {
    sweep_board board = {0};
    status_of_run(sweep->id, &board.sweep);
    sweep_state_read(&board.state, sweep);
    board.rows = mem_alloc(board.state.trial_count, sizeof *board.rows);
    AUTO_STRVEC ids = {0};
    for (size_t i = 0; i < board.state.trial_count; i++)
        strvec_add(&ids, board.state.trials[i].id);
    AUTO_FREE run_summary *seen = status_of_each(&ids).items;
    for (size_t i = 0; i < ids.count; i++)
        if (seen[i].id)
            board.rows[board.row_count++] =
                (sweep_row){.trial = &board.state.trials[i], .summary = seen[i]};
    qsort(board.rows, board.row_count, sizeof *board.rows, compare_rows);
    return board;
}

void sweep_board_free(sweep_board *board) {
    for (size_t i = 0; i < board->row_count; i++)
        summary_free(&board->rows[i].summary);
    free(board->rows);
    summary_free(&board->sweep);
    sweep_state_free(&board->state);
    *board = (sweep_board){0};
}
