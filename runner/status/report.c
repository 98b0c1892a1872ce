#include "status/report.h"

#include "base/str.h"
#include "catalog/survey.h"
#include "config/secret.h"

#include <string.h>

static bool has_score(const run_summary *s) {
    return s->metric && s->best.known && isfinite(s->best.value);
}

/* Scores of different metrics do not compete: they are only kept apart. */
static int compare_best_first(const void *a, const void *b) {
    const run_summary *p = &((const report_run *)a)->summary;
    const run_summary *q = &((const report_run *)b)->summary;
    if (!has_score(p) || !has_score(q))
        return has_score(p) == has_score(q) ? str_compare_natural(p->id, q->id)
                                            : has_score(q) - has_score(p);
    if (!str_equal(p->metric, q->metric))
        return str_compare_natural(q->metric, p->metric);
    if (p->maximise.value != q->maximise.value)
        return p->maximise.value ? -1 : 1;
    if (p->best.value == q->best.value)
        return str_compare_natural(p->id, q->id);
    return (p->best.value > q->best.value) == (p->maximise.value != 0) ? -1 : 1;
}

static const report_run *find_winner(const report *gathered) {
    const report_run *winner = NULL;
    size_t scored = 0;
    for (size_t i = 0; i < gathered->count; i++) {
        const report_run *entry = &gathered->runs[i];
        if (!has_score(&entry->summary))
            continue;
        if (winner && !str_equal(winner->summary.metric, entry->summary.metric))
            return NULL;
        if (!winner || compare_best_first(entry, winner) < 0)
            winner = entry;
        scored++;
    }
    return scored > 1 ? winner : NULL;
}

/* A value keeps its placeholders, or a command would differ along with every key that it uses, and
 * with the run's id. Those for variables are filled, as nothing else shows what they held. */
static void take_settings(report_run *entry, const settings *written, const settings *resolved) {
    AUTO_JSON *positions = json_object();
    for (size_t i = 0; i < settings_count(written); i++)
        json_object_set_new_nocheck(positions, settings_entry_at(written, i).key,
                                    json_integer((json_int_t)i));
    entry->values = json_object();
    for (size_t i = 0; i < settings_count(resolved); i++) {
        settings_entry used = settings_entry_at(resolved, i);
        opt_int position = jsonx_get_int(positions, used.key);
        settings_entry typed =
            position.known ? settings_entry_at(written, (size_t)position.value) : used;
        bool as_typed = str_equal(typed.origin, used.origin) && typed.value &&
                        strstr(typed.value, "${") && !strstr(typed.value, "${env.");
        json_object_set_new_nocheck(entry->values, used.key,
                                    jsonx_text(as_typed ? typed.value : used.value));
        if (!used.is_default)
            strvec_add(&entry->given, used.key);
    }
}

static void add_run(report *gathered, const char *id) {
    report_run *entry = &gathered->runs[gathered->count];
    errinfo err;
    if (!status_of_run(id, &entry->summary))
        return;
    gathered->count++;
    AUTO_SETTINGS *written =
        run_open(&entry->run, id, &err) ? run_settings(&entry->run, &err) : NULL;
    AUTO_SETTINGS *resolved = written ? run_resolved_settings(&entry->run, &err) : NULL;
    if (!resolved) {
        strvec_addf(&gathered->warnings, "%s: %s", id, err.text);
        return;
    }
    secret_collect(resolved, &gathered->secrets);
    take_settings(entry, written, resolved);
}

static void add_details(report *gathered, report_run *entry) {
    errinfo err;
    entry->detailed = true;
    if (!run_scores_read(&entry->scores, &entry->run, &err))
        strvec_addf(&gathered->warnings, "%s: %s", entry->run.id, err.text);
    entry->history = run_scores_history(&entry->scores);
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
        if (gathered->runs[i].values)
            add_details(gathered, &gathered->runs[i]);
    }
    gathered->winner = find_winner(gathered);
    return true;
}

void report_free(report *gathered) {
    for (size_t i = 0; i < gathered->count; i++) {
        report_run *entry = &gathered->runs[i];
        catalog_free(&entry->checkpoints);
        run_energy_free(&entry->energy);
        score_history_free(&entry->history);
        run_scores_free(&entry->scores);
        json_decref(entry->values);
        strvec_free(&entry->given);
        summary_free(&entry->summary);
        run_close(&entry->run);
    }
    free(gathered->runs);
    strvec_free(&gathered->secrets);
    strvec_free(&gathered->warnings);
    *gathered = (report){0};
}
