#include "view/explanation.h"

#include "base/memory.h"
#include "text/display.h"
#include "text/quote.h"

#include <inttypes.h>
#include <string.h>

/* Of the kinds that gave no score, only the commonest are shown. */
enum { MOST_UNREAD_SHOWN = 15 };

static const struct {
    const char *name, *reason;
} verdicts[] = {
    [VERDICT_NO_SCORE] = {"no_score", "no number has the name of a score"},
    [VERDICT_SCORES] = {"scores", NULL},
    [VERDICT_COUNTER] = {"counter", "it only says how far training is"},
    [VERDICT_TIMER] = {"timer", "it is a timer"},
    [VERDICT_HEADER] = {"header", "it names the columns below it"},
    [VERDICT_HEADING] = {"heading", "it says whose the next scores are"},
    [VERDICT_SETTINGS] = {"settings", "it lists settings"},
    [VERDICT_LOOKS_BACK] = {"looks_back", "it is about the best so far, or another earlier moment"},
    [VERDICT_MESSAGE] = {"message", "it is a warning, or about saving or loading"},
    [VERDICT_ONE_CLASS] = {"one_class", "it is about one class, not the model"},
    [VERDICT_AMBIGUOUS] = {"ambiguous", "its names and numbers pair up in more than one way, or it "
                                        "is unclear whose scores they are"},
    [VERDICT_REPEAT] = {"repeat", "another rank or an earlier line has reported it"},
};

/* Scores first, then what has two readings, then the commonest. */
static int compare_kinds(const void *first, const void *second) {
    const line_kind *a = first;
    const line_kind *b = second;
    int rank_a = 2 * (a->verdict == VERDICT_SCORES) + (a->verdict == VERDICT_AMBIGUOUS);
    int rank_b = 2 * (b->verdict == VERDICT_SCORES) + (b->verdict == VERDICT_AMBIGUOUS);
    if (rank_a != rank_b)
        return rank_b - rank_a;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return (a->first_line > b->first_line) - (a->first_line < b->first_line);
}

static line_kind *sorted_kinds(const score_explanation *explanation) {
    line_kind *kinds = mem_alloc(explanation->count + 1, sizeof *kinds);
    for (size_t i = 0; i < explanation->count; i++)
        kinds[i] = explanation->kinds[i];
    qsort(kinds, explanation->count, sizeof *kinds, compare_kinds);
    return kinds;
}

static void render_kind(buffer *out, const view_style *style, const line_kind *kind) {
    buffer_addf(out, "line %" PRId64, kind->first_line);
    if (kind->count > 1)
        buffer_addf(out, " and %" PRId64 " like it", kind->count - 1);
    buffer_add_text(out, ": ");
    if (kind->verdict == VERDICT_SCORES) {
        style_add(out, style, TONE_ACTIVE, kind->names);
    } else {
        style_add(out, style, kind->verdict == VERDICT_AMBIGUOUS ? TONE_WARNING : TONE_DIM,
                  "no score");
        buffer_addf(out, ", as %s", verdicts[kind->verdict].reason);
    }
    buffer_add_text(out, "\n    ");
    display_add(out, kind->first);
    buffer_add_char(out, '\n');
}

static void render_proposal(buffer *out, const score_explanation *explanation) {
    const line_kind *kind = NULL;
    AUTO_FREE char *pattern = explanation_propose(explanation, &kind);
    if (!pattern)
        return;
    AUTO_BUFFER safe = {0};
    display_add(&safe, pattern);
    buffer_addf(out,
                "\nIf line %" PRId64 " holds scores, check the groups' names in this pattern. "
                "It replaces detection.\n  runner scores --pattern ",
                kind->first_line);
    quote_shell(out, buffer_text(&safe));
    buffer_addf(out, " ...\nor, in a config:\n  score.pattern = %s\n", buffer_text(&safe));
}

void explanation_render(buffer *out, const view_style *style, const score_explanation *explanation,
                        const score_progress *progress) {
    AUTO_FREE line_kind *kinds = sorted_kinds(explanation);
    int64_t others = explanation->other_lines;
    size_t unread = 0;
    for (const line_kind *kind = kinds; kind < kinds + explanation->count; kind++) {
        unread += kind->verdict != VERDICT_SCORES;
        if (unread > MOST_UNREAD_SHOWN)
            others += kind->count;
        else
            render_kind(out, style, kind);
    }
    if (others)
        buffer_addf(out, "%" PRId64 " other line%s: no score\n", others, others == 1 ? "" : "s");
    if (*progress->metric)
        buffer_addf(out, "\nThe best is the %s %s.\n", progress->maximise ? "highest" : "lowest",
                    progress->metric);
    else
        buffer_add_text(out, "\nNo score can tell which is best; score.metric names one.\n");
    render_proposal(out, explanation);
}

static json_t *kind_json(const line_kind *kind) {
    json_t *object = json_object();
    jsonx_set_int(object, "line", kind->first_line);
    jsonx_set_int(object, "count", kind->count);
    jsonx_set_text(object, "text", kind->first);
    jsonx_set_text(object, "verdict", verdicts[kind->verdict].name);
    jsonx_set_text(object, "reason", verdicts[kind->verdict].reason);
    json_t *names = json_array();
    for (const char *name = kind->names; *name;) {
        size_t length = strcspn(name, " ");
        json_array_append_new(names, json_stringn(name, length));
        name += length + (name[length] == ' ');
    }
    jsonx_set(object, "names", names);
    return object;
}

json_t *explanation_json(const score_explanation *explanation) {
    AUTO_FREE line_kind *kinds = sorted_kinds(explanation);
    json_t *lines = json_array();
    for (size_t i = 0; i < explanation->count; i++)
        json_array_append_new(lines, kind_json(&kinds[i]));
    const line_kind *kind = NULL;
    AUTO_FREE char *pattern = explanation_propose(explanation, &kind);
    json_t *object = json_object();
    jsonx_set(object, "lines", lines);
    jsonx_set_int(object, "other_lines", explanation->other_lines);
    jsonx_set_text(object, "pattern", pattern);
    return object;
}
