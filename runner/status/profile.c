#include "status/profile.h"

#include "base/str.h"
#include "keeper/sampler.h"
#include "os/clock.h"

#include <math.h>

/* Files of one save follow each other this closely; so do rapid saves, which are marked. */
static const double SAVE_GAP = 0.05;

/* Where spans overlap, the higher layer holds: a save in the middle of a validation is a save. */
typedef enum {
    LAYER_ATTEMPT,
    LAYER_VALIDATION,
    LAYER_STARTUP,
    LAYER_SAVING,
    LAYER_PAUSE,
    LAYERS
} layer;

typedef struct {
    double time;
    layer layer;
    int change; /* 1 where a span begins, -1 where it ends */
} edge;

typedef struct {
    edge *edges;
    size_t count;
    bool has[LAYERS];
    int64_t saves_opened;
} edge_list;

static void add_span(edge_list *list, layer on, double from, double to) {
    if (!isfinite(to - from) || to < from)
        return;
    *ARRAY_ADD(list->edges, list->count) = (edge){from, on, 1};
    *ARRAY_ADD(list->edges, list->count) = (edge){to, on, -1};
    list->has[on] = true;
}

static void take_span(void *list, const json_t *record) {
    static const layer layers[TIME_KINDS] = {[TIME_STARTUP] = LAYER_STARTUP,
                                             [TIME_VALIDATION] = LAYER_VALIDATION,
                                             [TIME_SAVING] = LAYER_SAVING};
    ((edge_list *)list)->saves_opened += jsonx_get_flag(record, "opens");
    for (size_t kind = 0; kind < TIME_KINDS; kind++)
        if (layers[kind] && str_equal(jsonx_word(record, "kind"), time_kind_names[kind]))
            add_span(list, layers[kind], jsonx_get_real(record, "from").value,
                     jsonx_get_real(record, "to").value);
}

static int compare_edges(const void *left, const void *right) {
    const edge *a = left, *b = right;
    return (a->time > b->time) - (a->time < b->time);
}

static void add_time(run_profile *p, time_kind kind, double from, double to) {
    profile_span *last = p->span_count ? &p->spans[p->span_count - 1] : NULL;
    p->seconds[kind].value += to - from;
    if (last && last->kind == kind && last->to == from)
        last->to = to;
    else
        *ARRAY_ADD(p->spans, p->span_count) = (profile_span){kind, from, to};
}

static void lay_out(run_profile *p, edge_list *list) {
    static const time_kind kinds[LAYER_PAUSE] = {TIME_TRAINING, TIME_VALIDATION, TIME_STARTUP,
                                                 TIME_SAVING};
    int open[LAYERS] = {0};
    double saved = -INFINITY;
    qsort(list->edges, list->count, sizeof *list->edges, compare_edges);
    for (size_t i = 0; i + 1 < list->count; i++) {
        double from = list->edges[i].time, to = list->edges[i + 1].time;
        open[list->edges[i].layer] += list->edges[i].change;
        layer top = LAYER_PAUSE;
        while (top > LAYER_ATTEMPT && open[top] <= 0)
            top--;
        if (to == from || open[LAYER_ATTEMPT] <= 0 || top == LAYER_PAUSE)
            continue;
        p->saves += top == LAYER_SAVING && from - saved > SAVE_GAP;
        saved = top == LAYER_SAVING ? to : saved;
        add_time(p, kinds[top], from, to);
    }
    p->saves = p->saves > list->saves_opened ? p->saves : list->saves_opened;
    for (layer each = LAYER_ATTEMPT; each < LAYER_PAUSE; each++)
        p->seconds[kinds[each]].known = list->has[each];
    /* Until a score shows that training has begun, it may all be start-up. */
    p->seconds[TIME_TRAINING].known = list->has[LAYER_STARTUP];
}

static double end_of(const run_attempt *attempt, const run_summary *s) {
    if (attempt->ended.known)
        return attempt->last_seen;
    return s->pid.known ? clock_now() : s->updated.value;
}

static void read_time(run_profile *p, const run_summary *s, const run *r) {
    edge_list list = {0};
    for (size_t i = 0; i < r->state.attempt_count; i++)
        add_span(&list, LAYER_ATTEMPT, r->state.attempts[i].started,
                 end_of(&r->state.attempts[i], s));
    for (size_t i = 0; i < r->state.pause_count; i++)
        add_span(&list, LAYER_PAUSE, r->state.pauses[i].from,
                 fmin(r->state.pauses[i].to, clock_now()));
    owner_read(r->dir, "timing", &(owner_cursor){0}, take_span, &list);
    if (list.count)
        lay_out(p, &list);
    free(list.edges);
}

typedef struct {
    const run_profile *profile;
    activity_row *mean;
    size_t span; /* the first that does not end before the row at hand begins */
} row_reader;

/* Long rows hold some of everything; only those that are mostly something else are left out. */
static void take_row(void *context, const json_t *record) {
    row_reader *reader = context;
    const run_profile *p = reader->profile;
    activity_row row;
    if (!activity_from_record(record, &row))
        return;
    double from = row.end - row.seconds, training = 0;
    while (reader->span < p->span_count && p->spans[reader->span].to <= from)
        reader->span++;
    for (size_t i = reader->span; i < p->span_count && p->spans[i].from < row.end; i++)
        if (p->spans[i].kind == TIME_TRAINING)
            training += fmin(p->spans[i].to, row.end) - fmax(p->spans[i].from, from);
    if (training >= 0.75 * row.seconds)
        activity_absorb(reader->mean, &row);
}

static bool read_activity(run_profile *p, const run *r, const run_attempt *attempt) {
    p->node_count = attempt->where.node_count;
    free(p->nodes);
    p->nodes = mem_alloc(p->node_count, sizeof *p->nodes);
    for (size_t node = 0; node < p->node_count; node++) {
        AUTO_STRVEC paths = {0};
        row_reader reader = {p, &p->nodes[node].mean, 0};
        STR_COPY(p->nodes[node].host, attempt->where.nodes[node].host);
        sampler_list_activity(r->dir, attempt, node, &paths);
        for (size_t i = 0; i < paths.count; i++)
            journal_read(paths.items[i], &(int64_t){0}, take_row, &reader);
    }
    return p->node_count && p->nodes[0].mean.seconds > 0;
}

run_profile run_profile_read(const run_summary *s, const run *r) {
    run_profile p = {.wants_gpus = !str_equal(s->gpus, "")};
    read_time(&p, s, r);
    for (size_t i = r->state.attempt_count; i-- > 0;)
        if (read_activity(&p, r, &r->state.attempts[i]))
            break;
    profile_judge(&p);
    return p;
}
