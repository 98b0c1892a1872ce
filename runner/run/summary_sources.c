/* Fills a summary from the events, the keepers' reports and the log. */
#include "base/str.h"
#include "run/summary.h"

#include <inttypes.h>
#include <string.h>

static void take_text(char **slot, const json_t *object, const char *key) {
    free(*slot);
    *slot = jsonx_dup_text(object, key);
}

/* `resume` may have named another snapshot since the run was made. */
static void take_code(run_summary *s, const run *r) {
    const char *code = jsonx_word(r->manifest, "code");
    for (size_t i = 0; i < r->state.assignments.count; i++) {
        const char *later = str_after(r->state.assignments.items[i], "code.snapshot=");
        code = later ? later : code;
    }
    free(s->code);
    s->code = *code ? str_ndup(code, strcspn(code, ":")) : NULL;
}

void summary_take_state(run_summary *s, const run *r) {
    const run_state *state = &r->state;
    const run_attempt *last = run_state_last_attempt(state);
    str_replace(&s->id, r->id);
    take_text(&s->name, r->manifest, "name");
    take_text(&s->kind, r->manifest, "kind");
    take_text(&s->sweep, r->manifest, "sweep");
    take_text(&s->workdir, r->manifest, "workdir");
    take_code(s, r);
    take_text(&s->host, r->manifest, "host");
    if (state->where.node_count)
        str_replace(&s->host, state->where.nodes[0].host);
    s->status = state->status;
    str_replace(&s->reason, state->reason);
    str_replace(&s->failure, state->failure);
    s->exit_code = last && run_status_has_ended(state->status) ? last->exit_code : (opt_int){0};
    s->attempt = last ? known_int(last->number) : (opt_int){0};
    s->batch_size = last ? last->batch_size : (opt_int){0};
    str_replace(&s->checkpoint, state->checkpoint);
    str_replace(&s->best_checkpoint, state->best_checkpoint);
    s->checkpoint_written = state->checkpoint_written;
    s->created = jsonx_get_real(r->manifest, "created");
    s->started = last ? known_real(state->attempts[0].started) : (opt_real){0};
    /* As the clock would have told it since it was set, so that the time taken comes out right. */
    for (size_t i = 0; i < state->attempt_count; i++)
        s->started.value += state->attempts[i].clock_step;
    s->ended = state->ended;
    s->idle = (opt_real){last != NULL, run_state_idle(state, &s->idle_since)};
    if (state->status != RUN_RUNNING)
        s->eta = (opt_real){0};
}

static json_t *describe_node(const placement_node *node, const node_report *keepers,
                             size_t keeper_count) {
    json_t *gpus = json_array();
    json_t *pids = json_array();
    for (size_t i = 0; i < node->gpu_count; i++)
        json_array_append_new(gpus, placement_gpu_is_seen(&node->gpus[i])
                                        ? json_integer(node->gpus[i].index)
                                        : json_null());
    for (const node_report *report = keepers; keeper_count > 0; report++, keeper_count--)
        for (size_t i = 0; i < report->rank_count; i++)
            if (!report->ranks[i].exited)
                json_array_append_new(pids, json_integer(report->ranks[i].process.pid));
    json_t *object = json_object();
    jsonx_set_text(object, "host", node->host);
    jsonx_set(object, "gpus", gpus);
    jsonx_set(object, "pids", pids);
    return object;
}

void summary_take_nodes(run_summary *s, const run_state *state, const attempt_report *report) {
    bool alive = s->status == RUN_RUNNING || s->status == RUN_PAUSED;
    size_t node_count = s->status == RUN_QUEUED ? 0 : state->where.node_count;
    AUTO_JSON *nodes = json_array();
    size_t each = alive && node_count ? report->node_count / node_count : 0;
    for (size_t i = 0; i < node_count; i++) {
        const node_report *keepers = each ? &report->nodes[i * each] : NULL;
        json_array_append_new(nodes, describe_node(&state->where.nodes[i], keepers, each));
    }
    const json_t *pid = json_array_get(json_object_get(json_array_get(nodes, 0), "pids"), 0);
    s->pid = pid ? known_int(json_integer_value(pid)) : (opt_int){0};
    AUTO_BUFFER text = {0};
    jsonx_dump(&text, nodes);
    str_replace(&s->nodes, text.data);
    buffer_truncate(&text, 0);
    for (size_t i = 0; node_count && i < state->where.nodes[0].gpu_count; i++)
        if (placement_gpu_is_seen(&state->where.nodes[0].gpus[i]))
            buffer_addf(&text, "%s%" PRId64, i ? "," : "", state->where.nodes[0].gpus[i].index);
    str_replace(&s->gpus, node_count ? buffer_text(&text) : NULL);
}

void summary_take_progress(run_summary *s, const score_progress *progress) {
    AUTO_BUFFER curve = {0};
    for (size_t i = 0; i < progress->recent_count; i++)
        buffer_addf(&curve, "%s%.4g", i ? " " : "", progress->recent[i]);
    str_replace(&s->curve, curve.length ? curve.data : NULL);
    str_replace(&s->headline, progress->headline[0] ? progress->headline : NULL);
    str_replace(&s->metric, progress->metric[0] ? progress->metric : NULL);
    s->epoch = progress->epoch;
    s->total_epochs = progress->total_epochs;
    s->step = progress->step;
    s->total_steps = progress->total_steps;
    s->fraction = progress->fraction;
    s->loss = progress->last_loss;
    s->headline_value = progress->headline_value;
    s->maximise = s->metric ? known_int(progress->maximise) : (opt_int){0};
    s->best = progress->best;
    s->steps_per_second = progress->steps_per_second;
    s->eta = s->status == RUN_RUNNING ? progress->eta : (opt_real){0};
}

void summary_take_owner(run_summary *s, bool is_owner) {
    AUTO_BUFFER text = {0};
    if (is_owner) {
        proc_ref self = proc_self();
        AUTO_JSON *stored = proc_ref_to_json(&self);
        jsonx_dump(&text, stored);
    }
    str_replace(&s->supervisor, text.data);
}
