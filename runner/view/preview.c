#include "view/preview.h"

#include "base/units.h"
#include "text/display.h"
#include "text/quote.h"

#include <inttypes.h>
#include <string.h>

static void add_section(buffer *out, const view_style *style, const char *title,
                        const strvec *lines) {
    if (!lines->count)
        return;
    style_add(out, style, TONE_BOLD, title);
    buffer_add_char(out, '\n');
    for (size_t i = 0; i < lines->count; i++) {
        buffer_add_text(out, "  ");
        display_add(out, lines->items[i]);
        buffer_add_char(out, '\n');
    }
}

static void describe_gpus(const run_preview *preview, strvec *lines) {
    const placement_node *node = &preview->spec.where.nodes[0];
    AUTO_BUFFER indices = {0};
    for (size_t i = 0; i < node->gpu_count; i++)
        buffer_addf(&indices, "%s%" PRId64, i ? "," : "", node->gpus[i].index);
    if (preview->script)
        strvec_add(lines, "those that the scheduler grants");
    else
        strvec_addf(lines, "%s%s", node->gpu_count ? indices.data : "none",
                    preview->gpus.verdict == RESERVE_WAITING ? ", after waiting" : "");
    if (preview->gpus.why[0])
        strvec_add(lines, preview->gpus.why);
}

/* The variables that runner sets, without those that it only unsets. */
static void list_environment(const run_preview *preview, strvec *assignments) {
    AUTO_STRVEC env = {0};
    spec_rank_environment(&preview->spec, 0, 0, &env);
    for (size_t i = 0; i < env.count; i++)
        if (strchr(env.items[i], '='))
            strvec_add(assignments, env.items[i]);
    strvec_sort_natural(assignments);
}

static void describe_code(const run_code *code, strvec *lines) {
    enum { OMISSIONS_SHOWN = 20 };
    const select_report *report = &code->report;
    int64_t bytes = 0;
    for (size_t i = 0; i < code->files.count; i++)
        bytes += code->files.entries[i].size;
    if (code->digest)
        strvec_addf(lines, "%.7s: %zu file%s, %s, of %s", code->digest, code->files.count,
                    code->files.count == 1 ? "" : "s", units_bytes(bytes).text, code->root);
    if (report->warning)
        strvec_add(lines, report->warning);
    size_t shown =
        report->omitted_count < OMISSIONS_SHOWN ? report->omitted_count : OMISSIONS_SHOWN;
    for (size_t i = 0; i < shown; i++)
        strvec_addf(lines, "left out: %s (%s)", report->omitted[i].path, report->omitted[i].why);
    if (report->omitted_count > shown)
        strvec_addf(lines, "and %zu more, which --json lists",
                    report->omitted_count + report->more_omitted - shown);
}

static json_t *code_to_json(const run_code *code) {
    if (!code->digest)
        return json_null();
    json_t *files = json_array();
    json_t *left_out = json_array();
    for (size_t i = 0; i < code->files.count; i++)
        json_array_append_new(files, jsonx_text(code->files.entries[i].path));
    for (size_t i = 0; i < code->report.omitted_count; i++)
        json_array_append_new(left_out,
                              json_pack("{soss}", "path", jsonx_text(code->report.omitted[i].path),
                                        "why", code->report.omitted[i].why));
    return json_pack("{sssosososo}", "digest", code->digest, "root", jsonx_text(code->root),
                     "files", files, "left_out", left_out, "warning",
                     jsonx_text(code->report.warning));
}

void preview_render(const run_preview *preview, const view_style *style, buffer *out) {
    const attempt_spec *spec = &preview->spec;
    AUTO_STRVEC gpus = {0};
    AUTO_STRVEC env = {0};
    AUTO_STRVEC setup = {0};
    AUTO_STRVEC command = {0};
    AUTO_BUFFER words = {0};
    AUTO_STRVEC code = {0};
    describe_code(&preview->code, &code);
    describe_gpus(preview, &gpus);
    list_environment(preview, &env);
    strvec_split(&setup, spec->setup ? spec->setup : "", "\n");
    quote_shell_words(&words, &spec->argv);
    strvec_add(&command, words.data);
    strvec_addf(&command, "in %s, as the run %s", spec->dir, preview->id);
    add_section(out, style, "GPUs", &gpus);
    add_section(out, style, "Environment", &env);
    add_section(out, style, "Memory limits", &spec->notes);
    add_section(out, style, "Code", &code);
    add_section(out, style, "Set-up", &setup);
    add_section(out, style, "Command", &command);
    if (preview->script) {
        style_add(out, style, TONE_BOLD, "Batch script");
        buffer_add_char(out, '\n');
        display_add_lines(out, preview->script);
    }
}

json_t *preview_to_json(const run_preview *preview) {
    const attempt_spec *spec = &preview->spec;
    json_t *gpus = json_array();
    for (size_t i = 0; !preview->script && i < spec->where.nodes[0].gpu_count; i++)
        json_array_append_new(gpus, json_integer(spec->where.nodes[0].gpus[i].index));
    AUTO_STRVEC assignments = {0};
    list_environment(preview, &assignments);
    json_t *env = json_object();
    for (size_t i = 0; i < assignments.count; i++) {
        char *equals = strchr(assignments.items[i], '=');
        *equals = '\0';
        jsonx_set_text(env, assignments.items[i], equals + 1);
    }
    json_t *object = json_object();
    jsonx_set(object, "gpus", gpus);
    jsonx_set(object, "argv", jsonx_texts(&spec->argv));
    jsonx_set(object, "env", env);
    jsonx_set_text(object, "script", preview->script);
    jsonx_set(object, "code", code_to_json(&preview->code));
    jsonx_set_text(object, "dir", spec->dir);
    jsonx_set(object, "batch_size", jsonx_int(spec->batch_size));
    jsonx_set(object, "would_wait", json_boolean(preview->gpus.verdict == RESERVE_WAITING));
    jsonx_set(object, "notes", jsonx_texts(&spec->notes));
    return object;
}
