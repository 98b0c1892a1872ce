#include "sweep/board.h"

#include "base/str.h"
#include "status/status.h"
#include "sweep/importance.h"
#include "sweep/space.h"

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

static bool has_final_score(const sweep_row *row, const char *metric) {
    const run_summary *s = &row->summary;
    return standing(s) && str_equal(s->metric, metric) &&
           (s->status == RUN_FINISHED || (row->trial->cut && row->trial->settled));
}

static int compare_settings(const void *left, const void *right) {
    const sweep_row *a = left, *b = right;
    return (a->setting > b->setting) - (a->setting < b->setting);
}

/* One lucky seed must not beat a setting that has been tried with them all. */
static int compare_means(const void *left, const void *right) {
    const sweep_row *a = left, *b = right;
    if (a->counted != b->counted)
        return a->counted > b->counted ? -1 : 1;
    if (a->counted && a->mean.value != b->mean.value)
        return a->mean.value > b->mean.value ? -1 : 1;
    return a->setting != b->setting ? compare_settings(a, b) : compare_rows(a, b);
}

/* Takes rows in the order of their own scores. */
static void rank_settings(sweep_board *board) {
    const char *metric = board->rows[0].summary.metric;
    double sign = board->rows[0].summary.maximise.value ? 1 : -1;
    if (board->averaged)
        qsort(board->rows, board->row_count, sizeof *board->rows, compare_settings);
    for (size_t first = 0, end = 0; first < board->row_count; first = end) {
        int64_t counted = 0;
        double sum = 0;
        for (; end < board->row_count && board->rows[end].setting == board->rows[first].setting;
             end++) {
            bool counts = has_final_score(&board->rows[end], metric);
            counted += counts;
            sum += counts ? merit(&board->rows[end].summary) : 0;
        }
        for (size_t i = first; i < end; i++) {
            board->rows[i].counted = counted;
            board->rows[i].mean = (opt_real){counted > 0, counted ? sum / (double)counted : 0};
        }
    }
    if (board->averaged)
        qsort(board->rows, board->row_count, sizeof *board->rows, compare_means);
    for (size_t i = 0; i < board->row_count; i++)
        board->rows[i].mean.value *= sign;
}

/* Returns how many trials a setting has. */
static int64_t read_averaging(const run *sweep, sweep_board *board) {
    AUTO_SETTINGS *s = run_settings(sweep, NULL);
    AUTO_SPACE space = {0};
    if (!s || !sweep_space_read(s, &space, NULL) || !space.averaged)
        return 1;
    board->averaged = str_dup(space.averaged->key);
    return sweep_space_repeats(&space);
}

sweep_board sweep_board_read(const run *sweep) {
    sweep_board board = {0};
    status_of_run(sweep->id, &board.sweep);
    sweep_state_read(&board.state, sweep);
    board.rows = mem_alloc(board.state.trial_count, sizeof *board.rows);
    int64_t repeats = read_averaging(sweep, &board);
    AUTO_STRVEC ids = {0};
    for (size_t i = 0; i < board.state.trial_count; i++)
        strvec_add(&ids, board.state.trials[i].id);
    AUTO_FREE run_summary *seen = status_of_each(&ids).items;
    for (size_t i = 0; i < ids.count; i++)
        if (board.state.trials[i].replaced)
            summary_free(&seen[i]);
        else if (seen[i].id)
            board.rows[board.row_count++] =
                (sweep_row){.trial = &board.state.trials[i],
                            .summary = seen[i],
                            .setting = board.state.trials[i].point / repeats};
    qsort(board.rows, board.row_count, sizeof *board.rows, compare_rows);
    if (board.row_count)
        rank_settings(&board);
    return board;
}

opt_real sweep_board_importance(const sweep_board *board, const char *key) {
    AUTO_FREE importance_sample *samples = mem_alloc(board->row_count, sizeof *samples);
    size_t count = 0;
    /* The repeats of a setting are one piece of evidence, except on the key that they differ in. */
    bool by_setting = !str_equal(key, board->averaged);
    for (size_t i = 0; i < board->row_count; i++) {
        const sweep_row *row = &board->rows[i];
        const char *value = strvec_lookup(&row->trial->values, key);
        bool counts = by_setting ? row->counted && (!i || row->setting != row[-1].setting)
                                 : has_final_score(row, board->rows[0].summary.metric);
        if (value && counts)
            samples[count++] =
                (importance_sample){value, by_setting ? row->mean.value : row->summary.best.value};
    }
    return importance_of(samples, count);
}

void sweep_board_free(sweep_board *board) {
    for (size_t i = 0; i < board->row_count; i++)
        summary_free(&board->rows[i].summary);
    free(board->rows);
    free(board->averaged);
    summary_free(&board->sweep);
    sweep_state_free(&board->state);
    *board = (sweep_board){0};
}
