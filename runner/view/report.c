#include "view/report.h"

#include "base/str.h"
#include "base/version.h"
#include "config/secret.h"
#include "failure/diagnose.h"
#include "os/clock.h"
#include "os/path.h"
#include "view/energy.h"
#include "view/html.h"
#include "view/plot.h"
#include "view/profile.h"
#include "view/report_style.h"

#include <inttypes.h>

/* For text that came from a log or a config. */
static void add_quoted(buffer *out, const report *gathered, const char *tag, const char *kind,
                       const char *text) {
    AUTO_FREE char *shown = secret_hide(text, &gathered->secrets);
    html_element(out, tag, kind, shown);
}

static void add_number(buffer *out, bool known, short_text text) {
    html_element(out, "td", "number", known ? text.text : NULL);
}

static void add_count(buffer *out, opt_int count) {
    html_elementf(out, "td", "number", count.known ? "%" PRId64 : "-", count.value);
}

static void render_head(buffer *out, const report *gathered) {
    enum { MOST_NAMED = 4 };
    AUTO_BUFFER title = {0};
    for (size_t i = 0; i < gathered->count && gathered->count <= MOST_NAMED; i++)
        buffer_addf(&title, "%s%s", i ? ", " : "", gathered->runs[i].summary.id);
    if (!title.length)
        buffer_addf(&title, "%zu runs", gathered->count);
    buffer_add_text(out, "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                         "<meta http-equiv=\"Content-Security-Policy\" "
                         "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
                         "<meta name=\"viewport\" content=\"width=device-width\">\n");
    html_element(out, "title", NULL, title.data);
    buffer_add_text(out, "\n<style>\n");
    for (const char *const *rule = report_style; *rule; rule++)
        buffer_addf(out, "%s\n", *rule);
    buffer_add_text(out, "</style>\n</head>\n<body>\n");
    html_element(out, "h1", NULL, title.data);
    html_elementf(out, "p", "soft", "Made by runner %s on %s", RUNNER_VERSION,
                  units_moment(clock_now()).text);
}

static void render_run_row(buffer *out, const report *gathered, const report_run *entry) {
    const run_summary *s = &entry->summary;
    opt_real seconds = entry->seconds;
    opt_real joules = entry->joules;
    buffer_add_text(out, "<tr>");
    report_render_name(out, "td", entry);
    html_element(out, "td", run_status_name(s->status), run_status_name(s->status));
    html_element(out, "td", NULL, str_equal(s->gpus, "") ? "CPU" : s->gpus);
    add_count(out, s->batch_size);
    html_elementf(out, "td", "number", s->epoch.known ? "%.10g" : "-", s->epoch.value);
    add_number(out, true, units_score(s->loss));
    html_element(out, "td", entry == gathered->winner ? "number winner finished" : "number",
                 units_score(s->best).text);
    html_element(out, "td", "soft", s->metric);
    add_number(out, seconds.known, units_duration(seconds.value));
    add_number(out, joules.known, units_energy(joules.value));
    add_number(out, s->peak_gpu_bytes.known, units_bytes(s->peak_gpu_bytes.value));
    add_count(out, s->attempt);
    add_quoted(out, gathered, "td", "text soft", s->reason ? s->reason : "");
    buffer_add_text(out, "</tr>\n");
}

static void render_runs(buffer *out, const report *gathered) {
    buffer_add_text(out, "<section id=\"runs\">");
    html_table_open(out, "Run|State|GPUs|>Batch|>Epoch|>Loss|>Best|Metric|>Time|>Energy|"
                         ">GPU memory|>Attempts|Note");
    for (size_t i = 0; i < gathered->count; i++)
        render_run_row(out, gathered, &gathered->runs[i]);
    html_table_close(out);
    if (gathered->count > REPORT_MAX_DETAILED)
        html_elementf(out, "p", "soft", "The best %d have curves and details below.",
                      REPORT_MAX_DETAILED);
    buffer_add_text(out, "</section>\n");
}

static void render_failure(buffer *out, const report *gathered, const report_run *entry) {
    const run_summary *s = &entry->summary;
    const failure_cause *cause = s->failure ? diagnose_cause_named(s->failure) : NULL;
    buffer_add_text(out, "<div class=\"failure\">");
    const char *why = s->reason ? s->reason : cause ? cause->summary : "the cause is not known";
    AUTO_FREE char *heading =
        str_format("%s %s: %s", s->id, s->status == RUN_LOST ? "was lost" : "failed", why);
    add_quoted(out, gathered, "h3", NULL, heading);
    if (!str_is_empty(entry->evidence))
        add_quoted(out, gathered, "pre", NULL, entry->evidence);
    if (cause)
        html_element(out, "p", "soft", cause->advice);
    buffer_add_text(out, "</div>\n");
}

static void describe_ending(buffer *text, const run_attempt *attempt) {
    const failure_cause *cause = attempt->cause ? diagnose_cause_named(attempt->cause) : NULL;
    const char *why = attempt->motive_text ? attempt->motive_text : cause ? cause->summary : NULL;
    const char *parts[] = {attempt->decision ? attempt->decision : why, attempt->evidence};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (!str_is_empty(parts[i]))
            buffer_addf(text, "%s%s", text->length ? "\n" : "", parts[i]);
}

static void render_attempts(buffer *out, const report *gathered, const run_state *state) {
    html_table_open(out, ">Attempt|Started|Host|From|>Batch|>Exit|Ending");
    for (size_t i = 0; i < state->attempt_count; i++) {
        const run_attempt *attempt = &state->attempts[i];
        AUTO_BUFFER ending = {0};
        describe_ending(&ending, attempt);
        buffer_add_text(out, "<tr>");
        add_count(out, known_int(attempt->number));
        html_element(out, "td", NULL, units_moment(attempt->started).text);
        html_element(out, "td", NULL,
                     attempt->where.node_count ? attempt->where.nodes->host : NULL);
        html_element(out, "td", NULL,
                     attempt->resumed_from ? path_name(attempt->resumed_from) : NULL);
        add_count(out, attempt->batch_size);
        add_count(out, attempt->exit_code);
        add_quoted(out, gathered, "td", "text", buffer_text(&ending));
        buffer_add_text(out, "</tr>\n");
    }
    html_table_close(out);
}

static void render_sources(buffer *out, const energy_bill *bill) {
    html_table_open(out, "Source|Method|>Energy|>Mean|>Peak|>Load|Note");
    for (size_t i = 0; i < bill->source_count; i++) {
        const energy_source_total *source = &bill->sources[i];
        energy_figure figure = energy_source_figure(source);
        AUTO_FREE char *name = energy_view_source_name(bill, source);
        AUTO_BUFFER remarks = {0};
        energy_view_remarks(&remarks, source);
        buffer_add_text(out, "<tr>");
        html_elementf(out, "td", NULL, "%s %s", name, source->channel.model);
        html_elementf(out, "td", NULL, "%s, %s", source->channel.source,
                      energy_method_names[source->channel.method]);
        add_number(out, figure.joules.known, units_energy(figure.joules.value));
        add_number(out, true, energy_view_watts(energy_figure_watts(&figure)));
        add_number(out, true, energy_view_watts(figure.peak_watts));
        html_elementf(out, "td", "number", source->sum.load.known ? "%.0f%%" : "-",
                      source->sum.load.value);
        html_element(out, "td", "text soft", buffer_text(&remarks));
        buffer_add_text(out, "</tr>\n");
    }
    html_table_close(out);
}

static void render_energy(buffer *out, const energy_bill *bill) {
    AUTO_STRVEC totals = {0};
    energy_view_totals(&totals, bill);
    buffer_add_text(out, "<p>");
    for (size_t i = 0; i + 1 < totals.count; i += 2) {
        html_element(out, "span", "soft", totals.items[i]);
        html_elementf(out, "span", NULL, " %s\u2003", totals.items[i + 1]);
    }
    buffer_add_text(out, "</p>\n");
    AUTO_STRVEC hints = {0};
    energy_view_hints(&hints, bill);
    for (size_t i = 0; i < hints.count; i++)
        html_element(out, "p", "hint", hints.items[i]);
    if (bill->source_count)
        render_sources(out, bill);
}

void report_render_details(buffer *out, const report *gathered, const report_run *entry) {
    if (entry->details) {
        buffer_add_text(out, entry->details);
    } else if (entry->run.state.attempt_count) {
        render_attempts(out, gathered, &entry->run.state);
        profile_render_html(&entry->profile, out);
        render_energy(out, &entry->energy.bill);
        report_render_sensors(out, entry);
    } else {
        html_element(out, "p", "soft", "Its trainer has not started.");
    }
}

static void render_details(buffer *out, const report *gathered, const report_run *entry) {
    buffer_addf(out, "<section id=\"run%zu\">", entry->colour);
    report_render_name(out, "h2", entry);
    report_render_details(out, gathered, entry);
    buffer_add_text(out, "</section>\n");
}

void report_render(buffer *out, const report *gathered) {
    render_head(out, gathered);
    render_runs(out, gathered);
    report_render_curves(out, gathered);
    for (size_t i = 0, failures = 0; i < gathered->count; i++) {
        run_status status = gathered->runs[i].summary.status;
        if (status != RUN_FAILED && status != RUN_LOST)
            continue;
        buffer_add_text(out, failures++ ? "" : "<h2>Failures</h2>\n");
        render_failure(out, gathered, &gathered->runs[i]);
    }
    report_render_settings(out, gathered);
    for (size_t i = 0; i < gathered->count; i++)
        if (gathered->runs[i].detailed)
            render_details(out, gathered, &gathered->runs[i]);
    buffer_add_text(out, "</body>\n</html>\n");
}
