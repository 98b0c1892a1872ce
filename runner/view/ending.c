#include "view/ending.h"

#include "failure/diagnose.h"
#include "os/path.h"
#include "text/display.h"
#include "text/naming.h"
#include "view/leaderboard.h"
#include "view/runs.h"

enum { BEST_TRIALS_SHOWN = 10 };

static void add_indented(buffer *out, const char *mark, const char *text) {
    buffer_addf(out, "  %s", mark);
    display_add(out, text);
    buffer_add_char(out, '\n');
}

void runs_render_failure(const run_summary *s, const run *r, const strvec *last_words,
                         buffer *out) {
    const run_attempt *last = run_state_last_attempt(&r->state);
    const failure_cause *cause = s->failure ? diagnose_cause_named(s->failure) : NULL;
    if (s->status != RUN_FAILED || !last)
        return;
    if (last->evidence && !last->unstarted)
        add_indented(out, "> ", last->evidence);
    for (size_t i = 0; i < last_words->count; i++)
        add_indented(out, "> ", last_words->items[i]);
    AUTO_FREE char *advice = cause && !last->unstarted ? naming_advice(cause->advice) : NULL;
    if (advice)
        add_indented(out, "", advice);
}

void runs_render_ending(const run_summary *s, const run *r, const strvec *last_words,
                        const sweep_board *board, const view_style *style, buffer *out) {
    runs_render_headline(s, style, out);
    if (board)
        leaderboard_render(board, BEST_TRIALS_SHOWN, style, out);
    runs_render_failure(s, r, last_words, out);
    AUTO_BUFFER progress = {0};
    runs_render_progress(s, &(view_style){0}, &progress);
    if (progress.length)
        add_indented(out, "", progress.data);
    AUTO_FREE char *checkpoint = s->checkpoint ? path_for_display(s->checkpoint) : NULL;
    if (checkpoint)
        add_indented(out, "newest checkpoint: ", checkpoint);
}
