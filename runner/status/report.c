#include "status/report.h"

#include "base/str.h"
#include "catalog/survey.h"

#include <inttypes.h>

static int compare_best_first(const void *a, const void *b) {
    return comparison_order(&((const report_run *)a)->summary, &((const report_run *)b)->summary);
}

static const report_run *find_winner(const report *gathered) {
    const report_run *winner = NULL;
    size_t scored = 0;
    for (size_t i = 0; i < gathered->count; i++) {
        const report_run *entry = &gathered->runs[i];
        if (!comparison_has_score(&entry->summary))
            continue;
        if (winner && !str_equal(winner->summary.metric, entry->summary.metric))
            return NULL;
        if (!winner || compare_best_first(entry, winner) < 0)
            winner = entry;
        scored++;
    }
    return scored > 1 ? winner : NULL;
}

static void add_run(report *gathered, const char *id) {
    report_run *entry = &gathered->runs[gathered->count];
    errinfo err;
    if (!status_of_run(id, &entry->summary))
        return;
    gathered->count++;
    const run_summary *s = &entry->summary;
    entry->seconds = s->ended.known ? summary_seconds(s) : (opt_real){0};
    entry->joules = s->joules;
    if (!run_open(&entry->run, id, &err) ||
        !traits_read(&entry->run, &entry->traits, &gathered->secrets, &err))
        strvec_addf(&gathered->warnings, "%s: %s", id, err.text);
    else if (entry->summary.code && !json_object_get(entry->traits.values, "code"))
        jsonx_set(entry->traits.values, "code", json_sprintf("%.7s", entry->summary.code));
    const run_attempt *last = run_state_last_attempt(&entry->run.state);
    entry->evidence = last ? str_dup(last->evidence) : NULL;
}

static json_t *position(opt_real epoch, opt_int step) {
    return json_pack("{soso}", "epoch", jsonx_real(epoch), "step", jsonx_int(step));
}

/* Takes ownership of the label and the positions. */
static void add_mark(report_run *entry, const char *kind, char *label, json_t *positions) {
    json_array_append_new(entry->marks, json_pack("{sssoso}", "kind", kind, "label",
                                                  jsonx_text(label), "at", positions));
    free(label);
}

static void add_marks(report_run *entry) {
    const run_scores *scores = &entry->scores;
    entry->marks = json_array();
    for (size_t i = 1; i < scores->span_count; i++) {
        const score_moment *first = &scores->spans[i].first;
        const score_moment *last = &scores->spans[i].last;
        /* An attempt may open with a line that has an epoch and no step. */
        if (first->attempt != scores->spans[i - 1].first.attempt)
            add_mark(entry, "restart", str_format("attempt %" PRId64 " begins", first->attempt),
                     json_pack("[oo]", position(first->epoch, first->step),
                               position(last->epoch, last->step)));
    }
    const catalog_entry *best = catalog_best(&entry->checkpoints);
    for (size_t i = 0; i < entry->checkpoints.count; i++) {
        const catalog_entry *saved = &entry->checkpoints.entries[i];
        if (catalog_is_usable(saved))
            add_mark(entry, saved == best ? "best" : "checkpoint",
                     str_format("%s%s", saved->name, saved == best ? " (the best)" : ""),
                     json_pack("[o]", position(saved->scores.epoch, saved->scores.step)));
    }
}

static void add_details(report *gathered, report_run *entry) {
    errinfo err;
    entry->detailed = true;
    if (!run_scores_read(&entry->scores, &entry->run, &err))
        strvec_addf(&gathered->warnings, "%s: %s", entry->run.id, err.text);
    entry->history = run_scores_history(&entry->scores);
    entry->profile = run_profile_read(&entry->summary, &entry->run);
    entry->energy = run_energy_read(&entry->run);
    run_energy_reckon(&entry->energy, &entry->run, &entry->scores);
    strvec_extend(&gathered->warnings, &entry->energy.warnings);
    if (!catalog_read_current(&entry->run, &entry->checkpoints, &err))
        strvec_addf(&gathered->warnings, "%s: %s", entry->run.id, err.text);
    add_marks(entry);
    entry->joules = entry->energy.bill.total.joules;
    if (entry->energy.attempt_count)
        entry->seconds = known_real(entry->energy.bill.total.seconds);
}

void report_rank(report *gathered) {
    if (gathered->count > REPORT_MAX_DETAILED)
        qsort(gathered->runs, gathered->count, sizeof *gathered->runs, compare_best_first);
    for (size_t i = 0; i < gathered->count && i < REPORT_MAX_DETAILED; i++)
        gathered->runs[i].colour = i;
    gathered->winner = find_winner(gathered);
}

bool report_gather(report *gathered, const strvec *ids, errinfo *err) {
    if (ids->count > REPORT_MAX_RUNS)
        return error_usage(err, "a report holds up to %d runs, and these are %zu; name fewer",
                           REPORT_MAX_RUNS, ids->count);
    gathered->runs = mem_alloc(ids->count, sizeof *gathered->runs);
    for (size_t i = 0; i < ids->count; i++)
        add_run(gathered, ids->items[i]);
    report_rank(gathered);
    for (size_t i = 0; i < gathered->count && i < REPORT_MAX_DETAILED; i++)
        if (gathered->runs[i].traits.values)
            add_details(gathered, &gathered->runs[i]);
    return true;
}

void report_free(report *gathered) {
    for (size_t i = 0; i < gathered->count; i++) {
        report_run *entry = &gathered->runs[i];
        free(entry->evidence);
        free(entry->details);
        json_decref(entry->marks);
        catalog_free(&entry->checkpoints);
        profile_free(&entry->profile);
        run_energy_free(&entry->energy);
        score_history_free(&entry->history);
        run_scores_free(&entry->scores);
        traits_free(&entry->traits);
        summary_free(&entry->summary);
        run_close(&entry->run);
    }
    free(gathered->runs);
    strvec_free(&gathered->secrets);
    strvec_free(&gathered->warnings);
    *gathered = (report){0};
}
