#include "status/report.h"

#include "base/str.h"
#include "catalog/survey.h"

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
    if (!run_open(&entry->run, id, &err) ||
        !traits_read(&entry->run, &entry->traits, &gathered->secrets, &err))
        strvec_addf(&gathered->warnings, "%s: %s", id, err.text);
    else if (entry->summary.code && !json_object_get(entry->traits.values, "code"))
        jsonx_set(entry->traits.values, "code", json_sprintf("%.7s", entry->summary.code));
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
}

bool report_gather(report *gathered, const strvec *ids, errinfo *err) {
    if (ids->count > REPORT_MAX_RUNS)
        return error_usage(err, "a report holds up to %d runs, and these are %zu; name fewer",
                           REPORT_MAX_RUNS, ids->count);
    gathered->runs = mem_alloc(ids->count, sizeof *gathered->runs);
    for (size_t i = 0; i < ids->count; i++)
        add_run(gathered, ids->items[i]);
    if (gathered->count > REPORT_MAX_DETAILED)
        qsort(gathered->runs, gathered->count, sizeof *gathered->runs, compare_best_first);
    for (size_t i = 0; i < gathered->count && i < REPORT_MAX_DETAILED; i++) {
        gathered->runs[i].colour = i;
        if (gathered->runs[i].traits.values)
            add_details(gathered, &gathered->runs[i]);
    }
    gathered->winner = find_winner(gathered);
    return true;
}

void report_free(report *gathered) {
    for (size_t i = 0; i < gathered->count; i++) {
        report_run *entry = &gathered->runs[i];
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
