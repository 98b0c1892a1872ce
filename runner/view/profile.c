#include "view/profile.h"

#include "base/units.h"
#include "text/display.h"
#include "view/html.h"
#include "view/table.h"

#include <inttypes.h>
#include <math.h>

enum { TIME_LINE_WIDTH = 1000 };
static const char *const time_labels[TIME_KINDS] = {"start-up", "training", "validation", "saving"};

char *profile_sentence(const run_profile *p) {
    return str_format("%s%s%s", p->evidence, *p->advice ? " " : "", p->advice);
}

static double total_seconds(const run_profile *p) {
    double total = 0;
    for (size_t kind = 0; kind < TIME_KINDS; kind++)
        total += p->seconds[kind].value;
    return total;
}

static void render_time(const run_profile *p, const view_style *style, buffer *out) {
    AUTO_TABLE t = table_new(style, "PHASE|TOOK|SHARE");
    for (size_t kind = 0; kind < TIME_KINDS; kind++) {
        opt_real seconds = p->seconds[kind];
        table_cell(&t, time_labels[kind]);
        table_cell(&t, seconds.known ? units_duration(seconds.value).text : NULL);
        if (seconds.known)
            table_cellf(&t, "%.0f%%", 100 * seconds.value / fmax(total_seconds(p), 1e-9));
        else
            table_cell(&t, NULL);
    }
    table_render(&t, out);
}

static void add_figure(table *t, activity_mean figure, int decimals, const char *unit) {
    if (activity_value(figure).known)
        table_cellf(t, "%.*f%s", decimals, activity_value(figure).value, unit);
    else
        table_cell(t, NULL);
}

static void render_nodes(const run_profile *p, const view_style *style, buffer *out) {
    AUTO_TABLE gpus = table_new(style, "HOST|GPU|BUSY|SM|TENSOR|FP32|BANDWIDTH|CLOCK|SLOWED");
    AUTO_TABLE cpus =
        table_new(style, "HOST|TRAINER CORES|WORKERS|THEIR CORES|DISK WAIT|IDLE CORES");
    for (const profile_node *node = p->nodes; node != p->nodes + p->node_count; node++) {
        for (size_t i = 0; i < node->mean.gpu_count; i++) {
            table_cell(&gpus, node->host);
            table_cell_int(&gpus, known_int(node->mean.gpus[i].index));
            for (size_t figure = 0; figure < GPU_SHARED; figure++)
                add_figure(&gpus, node->mean.gpus[i].figures[figure], 0,
                           figure == GPU_CLOCK ? " MHz" : "%");
        }
        table_cell(&cpus, node->host);
        for (size_t figure = 0; figure < CPU_FIGURES; figure++)
            add_figure(&cpus, node->mean.cpu[figure], figure != CPU_WORKERS, "");
    }
    buffer_add_char(out, '\n');
    table_render(&gpus, out);
    buffer_add_char(out, '\n');
    table_render(&cpus, out);
}

void profile_render(const char *id, const run_profile *p, const view_style *style, buffer *out) {
    AUTO_FREE char *sentence = profile_sentence(p);
    style_add(out, style, TONE_BOLD, id);
    buffer_add_text(out, ": ");
    style_add(out, style, profile_has_finding(p) ? TONE_WARNING : TONE_PLAIN,
              p->verdict ? p->verdict : "no verdict");
    buffer_add_char(out, '\n');
    display_add(out, sentence);
    buffer_add_text(out, "\n\n");
    render_time(p, style, out);
    if (p->node_count && p->nodes[0].mean.gpu_count)
        render_nodes(p, style, out);
}

json_t *profile_to_json(const char *id, const run_profile *p) {
    json_t *object = json_pack("{s{}s[]s[]}", "seconds", "gpus", "nodes");
    jsonx_set_text(object, "run", id);
    jsonx_set_text(object, "verdict", p->verdict);
    jsonx_set_text(object, "evidence", p->evidence);
    jsonx_set_text(object, "advice", *p->advice ? p->advice : NULL);
    for (size_t kind = 0; kind < TIME_KINDS; kind++)
        jsonx_set(json_object_get(object, "seconds"), time_kind_names[kind],
                  jsonx_real(p->seconds[kind]));
    for (const profile_node *node = p->nodes; node != p->nodes + p->node_count; node++) {
        for (size_t i = 0; i < node->mean.gpu_count; i++) {
            json_t *gpu = json_object();
            jsonx_set_text(gpu, "host", node->host);
            jsonx_set_int(gpu, "index", node->mean.gpus[i].index);
            activity_put_figures(gpu, node->mean.gpus[i].figures, activity_gpu_names, GPU_FIGURES);
            json_array_append_new(json_object_get(object, "gpus"), gpu);
        }
        json_t *cpu = json_object();
        jsonx_set_text(cpu, "host", node->host);
        activity_put_figures(cpu, node->mean.cpu, activity_cpu_names, CPU_FIGURES);
        json_array_append_new(json_object_get(object, "nodes"), cpu);
    }
    return object;
}

/* Each column shows the share of each kind in its stretch of time, so that thousands of short saves
 * are neither lost nor drawn too wide. */
static void draw_time_line(const run_profile *p, buffer *out) {
    AUTO_FREE double(*shares)[TIME_KINDS] = mem_alloc(TIME_LINE_WIDTH, sizeof *shares);
    double start = p->spans[0].from;
    double scale = TIME_LINE_WIDTH / (p->spans[p->span_count - 1].to - start);
    for (const profile_span *span = p->spans; span != p->spans + p->span_count; span++) {
        double from = (span->from - start) * scale, to = (span->to - start) * scale;
        for (size_t x = (size_t)from; x < TIME_LINE_WIDTH && (double)x < to; x++)
            shares[x][span->kind] += fmin(to, (double)x + 1) - fmax(from, (double)x);
    }
    buffer_addf(out,
                "<svg class=\"timeline\" role=\"img\" aria-label=\"Time line\" viewBox=\"0 0 %d "
                "20\" preserveAspectRatio=\"none\">",
                TIME_LINE_WIDTH);
    int floor_at[TIME_LINE_WIDTH] = {0};
    for (size_t kind = 0; kind < TIME_KINDS; kind++) {
        buffer_addf(out, "<path class=\"c%zu\" d=\"", kind);
        for (int x = 0, end = 0; x < TIME_LINE_WIDTH; x = end) {
            int base = floor_at[x], height = (int)lround(20 * shares[x][kind]);
            while (end < TIME_LINE_WIDTH && floor_at[end] == base &&
                   lround(20 * shares[end][kind]) == height)
                floor_at[end++] += height;
            if (height)
                buffer_addf(out, "M%d %dH%dv%dH%dz", x, base, end, height, x);
        }
        buffer_add_text(out, "\"/>");
    }
    buffer_add_text(out, "</svg>\n");
}

void profile_render_html(const run_profile *p, buffer *out) {
    if (!p->seconds[TIME_TRAINING].known || !p->span_count)
        return;
    buffer_add_text(out, "<h3>Where the time went</h3>\n");
    draw_time_line(p, out);
    buffer_add_text(out, "<p>");
    for (size_t kind = 0; kind < TIME_KINDS; kind++)
        if (p->seconds[kind].known)
            buffer_addf(out, "<span class=\"key c%zu\">%s %s</span> ", kind, time_labels[kind],
                        units_duration(p->seconds[kind].value).text);
    buffer_add_text(out, "</p>\n");
    AUTO_FREE char *sentence = profile_sentence(p);
    if (p->verdict)
        html_element(out, "p", NULL, sentence);
}
