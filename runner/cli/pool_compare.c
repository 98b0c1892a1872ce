/* `compare`, `energy` and `report` over several hosts. */
#include "base/str.h"
#include "cli/filter.h"
#include "cli/output.h"
#include "cli/pool.h"
#include "cli/subjects.h"
#include "remote/history_copy.h"
#include "view/comparison.h"
#include "view/energy.h"
#include "view/report.h"

/* These read whole logs. */
enum { PATIENCE_SECONDS = 120 };

static json_t *add_entry(json_t *answer, const run_summary *s) {
    json_t *entry = run_entry_of(s);
    json_array_append_new(json_object_get(answer, "runs"), entry);
    return entry;
}

static void list_secrets(const host_pool *pool, strvec *secrets) {
    for (size_t i = 0; i < pool->count; i++)
        jsonx_get_texts(pool->hosts[i].answer, "secrets", secrets);
}

static bool gather_compare(const cli_args *args, json_t *answer, errinfo *err) {
    AUTO_STRVEC named = {0};
    AUTO_STRVEC ids = {0};
    AUTO_COMPARISON c = {0};
    if (!filter_resolve(args, &named, err))
        return false;
    subjects_expand(&named, &ids);
    if (!comparison_gather(&c, &ids, err))
        return false;
    for (size_t i = 0; i < c.count; i++) {
        json_t *entry = add_entry(answer, &c.runs[i].summary);
        traits_add_to_json(&c.runs[i].traits, entry);
        jsonx_set_text(entry, "tags", c.runs[i].tags);
        jsonx_set(entry, "bytes", jsonx_int(c.runs[i].bytes));
    }
    jsonx_set(answer, "secrets", jsonx_texts(&c.secrets));
    jsonx_set(answer, "warnings", jsonx_texts(&c.warnings));
    return true;
}

static bool show_compare(const cli_args *args, const host_pool *pool, buffer *text, json_t *object,
                         errinfo *err) {
    (void)err;
    AUTO_RUN_LIST list = run_list_of(pool);
    AUTO_COMPARISON c = {0};
    for (listed_run *r = list.items; r && r < list.items + list.count; r++) {
        *ARRAY_ADD(c.runs, c.count) =
            (compared_run){r->summary, traits_from_json(r->entry), jsonx_dup_text(r->entry, "tags"),
                           jsonx_get_int(r->entry, "bytes"), listed_run_json(r)};
        r->summary = (run_summary){0};
    }
    list_secrets(pool, &c.secrets);
    comparison_finish(&c);
    view_style style = output_style();
    if (object)
        json_object_update_new(object, comparison_to_json(&c));
    else if (cli_flag(args, "csv"))
        comparison_render_csv(&c, text);
    else if (c.count)
        comparison_render(&c, &style, text);
    else
        output_notice("No runs to compare.");
    return true;
}

const pool_command pool_compare = {
    .name = "compare", .patience = 30, .gather = gather_compare, .show = show_compare};

static bool gather_energy(const cli_args *args, json_t *answer, errinfo *err) {
    AUTO_STRVEC ids = {0};
    AUTO_STRVEC warnings = {0};
    if (!subjects_or_recent(&args->words, &ids, err))
        return false;
    AUTO_SUMMARY_LIST runs = status_of_these(&ids);
    for (size_t i = 0; i < runs.count; i++) {
        AUTO_RUN r = {0};
        AUTO_RUN_SCORES scores = {0};
        errinfo trouble;
        if (!run_open(&r, runs.items[i].id, &trouble)) {
            strvec_add(&warnings, trouble.text);
            continue;
        }
        if (cli_flag(args, "json"))
            run_scores_read(&scores, &r, NULL);
        AUTO_RUN_ENERGY energy = run_energy_read(&r);
        run_energy_reckon(&energy, &r, &scores);
        strvec_extend(&warnings, &energy.warnings);
        jsonx_set(add_entry(answer, &runs.items[i]), "bill", energy_view_json(&energy.bill));
    }
    jsonx_set(answer, "warnings", jsonx_texts(&warnings));
    return true;
}

static bool show_energy(const cli_args *args, const host_pool *pool, buffer *text, json_t *object,
                        errinfo *err) {
    (void)args, (void)err;
    AUTO_RUN_LIST list = run_list_of(pool);
    AUTO_JSON *bills = json_array();
    for (const listed_run *r = list.items; r && r < list.items + list.count; r++) {
        json_t *bill = json_object();
        json_object_update(bill, json_object_get(r->entry, "bill"));
        jsonx_set_text(bill, "id",
                       object ? jsonx_word(json_object_get(r->entry, "json"), "id")
                              : r->summary.id);
        jsonx_set_text(bill, "remote", r->alias);
        json_array_append_new(bills, bill);
    }
    view_style style = output_style();
    if (object)
        json_object_set(object, "runs", bills);
    else
        energy_view_render_runs(text, &style, bills);
    return true;
}

const pool_command pool_energy = {.name = "energy",
                                  .unfit = (const char *[]){"dump", "integrate", NULL},
                                  .patience = PATIENCE_SECONDS,
                                  .gather = gather_energy,
                                  .show = show_energy};

static bool gather_page(const cli_args *args, json_t *answer, errinfo *err) {
    AUTO_STRVEC ids = {0};
    AUTO(report_free) report gathered = {0};
    if (!subjects_or_recent(&args->words, &ids, err) || !report_gather(&gathered, &ids, err))
        return false;
    for (const report_run *r = gathered.runs; r < gathered.runs + gathered.count; r++) {
        json_t *entry = add_entry(answer, &r->summary);
        AUTO_BUFFER details = {0};
        traits_add_to_json(&r->traits, entry);
        jsonx_set(entry, "seconds", jsonx_real(r->seconds));
        jsonx_set(entry, "joules", jsonx_real(r->joules));
        jsonx_set_text(entry, "evidence", r->evidence);
        if (!r->detailed)
            continue;
        report_render_details(&details, &gathered, r);
        jsonx_set_text(entry, "details", details.data);
        jsonx_set(entry, "history", history_to_json(&r->history, (opt_int){0}));
        json_object_set(entry, "marks", r->marks);
    }
    jsonx_set(answer, "secrets", jsonx_texts(&gathered.secrets));
    jsonx_set(answer, "warnings", jsonx_texts(&gathered.warnings));
    return true;
}

static void take_run(listed_run *r, report_run *entry) {
    *entry = (report_run){.summary = r->summary,
                          .traits = traits_from_json(r->entry),
                          .seconds = jsonx_get_real(r->entry, "seconds"),
                          .joules = jsonx_get_real(r->entry, "joules"),
                          .evidence = jsonx_dup_text(r->entry, "evidence"),
                          .details = jsonx_dup_text(r->entry, "details"),
                          .history = history_from_json(json_object_get(r->entry, "history")),
                          .marks = json_incref(json_object_get(r->entry, "marks"))};
    r->summary = (run_summary){0};
}

static void copied_report_free(report *gathered) {
    for (size_t i = 0; i < gathered->count; i++)
        history_copy_free(&gathered->runs[i].history);
    report_free(gathered);
}

static bool show_page(const cli_args *args, const host_pool *pool, buffer *text, json_t *object,
                      errinfo *err) {
    (void)text, (void)object;
    const char *path = cli_flag(args, "output") ? cli_value(args, "output") : "report.html";
    AUTO_RUN_LIST list = run_list_of(pool);
    AUTO(copied_report_free) report gathered = {.runs = mem_alloc(list.count, sizeof(report_run))};
    AUTO_BUFFER page = {0};
    if (!list.count)
        return error_fail(err, "no host that answered has a run to report on");
    for (; gathered.count < list.count; gathered.count++)
        take_run(&list.items[gathered.count], &gathered.runs[gathered.count]);
    list_secrets(pool, &gathered.secrets);
    report_rank(&gathered);
    for (size_t i = 0; i < gathered.count; i++) {
        report_run *entry = &gathered.runs[i];
        entry->detailed = entry->details && i < REPORT_MAX_DETAILED;
        if (!entry->detailed)
            history_copy_free(&entry->history);
    }
    report_render(&page, &gathered);
    if (!subjects_write(path, &page, err))
        return false;
    if (!str_equal(path, "-"))
        output_notice("%s: %zu run%s, %s", path, gathered.count, gathered.count == 1 ? "" : "s",
                      units_bytes((int64_t)page.length).text);
    return true;
}

const pool_command pool_page = {
    .name = "report", .patience = PATIENCE_SECONDS, .gather = gather_page, .show = show_page};
