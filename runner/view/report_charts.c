/* The report's charts of scores and sensors. */
#include "view/report.h"

#include "base/str.h"
#include "view/energy.h"
#include "view/plot.h"

#include <inttypes.h>

enum { MOST_CHARTS = 64 };

typedef struct {
    curve_point *items;
    size_t count;
} point_list;

/* A plot with what it borrows. */
typedef struct {
    plot drawing;
    curve_point **points;
    size_t point_lists;
    strvec labels;
} chart;

static void chart_free(chart *c) {
    for (size_t i = 0; i < c->point_lists; i++)
        free(c->points[i]);
    free(c->points);
    strvec_free(&c->labels);
    plot_free(&c->drawing);
}

/* Takes ownership of the label and the points. */
static void add_line(chart *c, char *label, size_t colour, curve_point *points, size_t count) {
    strvec_adopt(&c->labels, label);
    *ARRAY_ADD(c->points, c->point_lists) = points;
    *ARRAY_ADD(c->drawing.lines, c->drawing.line_count) = (plot_line){points, count, label, colour};
}

/* On the latest line. Takes ownership of the label. */
static void add_mark(chart *c, plot_mark_kind kind, double x, char *label) {
    strvec_adopt(&c->labels, label);
    *ARRAY_ADD(c->drawing.marks, c->drawing.mark_count) =
        (plot_mark){kind, x, label, c->drawing.line_count - 1};
}

static const score_series *series_named(const report_run *entry, const char *name) {
    for (size_t i = 0; i < entry->history.count; i++)
        if (str_equal(entry->history.series[i].name, name))
            return &entry->history.series[i];
    return NULL;
}

/* Epochs compare runs of different batch sizes fairly, so they are used where they are as fine. */
static bool fits_epochs(const report *gathered, const char *name) {
    for (size_t i = 0; i < gathered->count; i++) {
        const score_series *series = series_named(&gathered->runs[i], name);
        for (size_t k = 0; series && k < series->count; k++)
            if (!(series->samples[k].at.epoch > (k ? series->samples[k - 1].at.epoch : -1)))
                return false;
    }
    return true;
}

static double place(const report_run *entry, bool by_epoch, const json_t *position) {
    opt_real epoch = jsonx_get_real(position, "epoch");
    opt_int step = jsonx_get_int(position, "step");
    score_sample sample = {.at = {epoch.known ? epoch.value : NAN, step.known ? step.value : -1}};
    if (by_epoch)
        return sample.at.epoch;
    return entry->history.scale == SCORE_BY_POINT ? NAN : score_history_x(&entry->history, &sample);
}

static void add_run_marks(chart *c, const report_run *entry, bool by_epoch) {
    for (size_t i = 0; i < json_array_size(entry->marks); i++) {
        const json_t *mark = json_array_get(entry->marks, i);
        const json_t *positions = json_object_get(mark, "at");
        const char *kind = jsonx_word(mark, "kind");
        AUTO_FREE char *label = jsonx_dup_text(mark, "label");
        double x = NAN;
        for (size_t k = 0; isnan(x) && k < json_array_size(positions); k++)
            x = place(entry, by_epoch, json_array_get(positions, k));
        add_mark(c,
                 str_equal(kind, "restart") ? PLOT_RESTART
                 : str_equal(kind, "best")  ? PLOT_BEST
                                            : PLOT_CHECKPOINT,
                 x, str_format("%s: %s", entry->summary.id, label ? label : ""));
    }
}

static void add_series(chart *c, const report_run *entry, const score_series *series,
                       bool by_epoch) {
    curve_point *points = mem_alloc(series->count, sizeof *points);
    size_t count = 0;
    for (size_t i = 0; i < series->count; i++) {
        const score_sample *sample = &series->samples[i];
        double x = by_epoch ? sample->at.epoch : score_history_x(&entry->history, sample);
        if (!isnan(x))
            points[count++] = (curve_point){x, sample->value};
    }
    add_line(c, str_dup(entry->summary.id), entry->colour, points, count);
    add_run_marks(c, entry, by_epoch);
}

/* Runs that count differently cannot share an axis, so a metric can have several charts. */
static void render_metric(buffer *out, const report *gathered, const char *name) {
    bool by_epoch = fits_epochs(gathered, name);
    for (score_scale scale = SCORE_BY_POINT; scale <= SCORE_BY_EPOCH; scale++) {
        AUTO(chart_free) chart c = {.drawing = {.title = name, .legend = gathered->count > 1}};
        for (size_t i = 0; i < gathered->count; i++) {
            const report_run *entry = &gathered->runs[i];
            const score_series *series = series_named(entry, name);
            if (!series || scale != (by_epoch ? SCORE_BY_EPOCH : entry->history.scale))
                continue;
            c.drawing.x_name = by_epoch ? "epoch" : score_history_x_name(&entry->history);
            add_series(&c, entry, series, by_epoch);
        }
        plot_render(out, &c.drawing);
    }
}

static void list_metrics(const report *gathered, bool leading, strvec *names) {
    for (size_t i = 0; i < gathered->count; i++) {
        const score_history *history = &gathered->runs[i].history;
        for (size_t k = 0; k < history->count && names->count < MOST_CHARTS; k++) {
            const score_series *series = &history->series[k];
            if ((series->validation || series == history->loss) == leading &&
                !strvec_contains(names, series->name))
                strvec_add(names, series->name);
        }
    }
}

void report_render_curves(buffer *out, const report *gathered) {
    AUTO_STRVEC names = {0};
    list_metrics(gathered, true, &names);
    list_metrics(gathered, false, &names);
    if (!names.count)
        return;
    buffer_add_text(out,
                    "<h2>Curves</h2>\n<p class=\"soft\">&#9650; checkpoint &ensp; &#9670; best "
                    "checkpoint &ensp; &#9482; restart &ensp; &#215; not a finite number</p>\n"
                    "<div class=\"plots\">\n");
    for (size_t i = 0; i < names.count; i++)
        render_metric(out, gathered, names.items[i]);
    buffer_add_text(out, "</div>\n");
}

typedef enum { GAUGE_POWER, GAUGE_LOAD, GAUGE_MEMORY, GAUGE_HEAT, GAUGES } gauge;

static opt_real gauge_value(gauge which, const energy_row *row, size_t channel) {
    const energy_cell *cell = &row->cells[channel];
    switch (which) {
    case GAUGE_POWER:
        return (opt_real){cell->joules.known && row->seconds > 0,
                          cell->joules.value / row->seconds};
    case GAUGE_LOAD:
        return cell->load;
    case GAUGE_MEMORY:
        return (opt_real){cell->memory_bytes.known, cell->memory_bytes.value / (1 << 30)};
    default:
        return cell->celsius;
    }
}

typedef struct {
    double origin, unit; /* Unix time, and seconds */
    const char *name;
} time_axis;

static time_axis time_axis_of(const report_run *entry) {
    double origin = entry->run.state.attempts[0].started;
    double length = run_state_last_attempt(&entry->run.state)->started - origin +
                    entry->energy.bill.total.seconds;
    if (length > 3 * 3600)
        return (time_axis){origin, 3600, "hours"};
    return length > 300 ? (time_axis){origin, 60, "minutes"} : (time_axis){origin, 1, "seconds"};
}

static void add_trace_points(const energy_trace *trace, const energy_source_total *source,
                             gauge which, const time_axis *axis, point_list *line) {
    for (size_t c = 0; c < trace->channel_count && str_equal(trace->host, source->host); c++) {
        const energy_channel *channel = &trace->channels[c];
        if (!str_equal(channel->name, source->channel.name) ||
            !str_equal(channel->source, source->channel.source))
            continue;
        for (size_t i = 0; i < trace->row_count; i++) {
            const energy_row *row = &trace->rows[i];
            opt_real value = gauge_value(which, row, c);
            double x = (row->end - axis->origin) / axis->unit;
            if (line->count && (i == 0 || row[-1].paused))
                *ARRAY_ADD(line->items, line->count) = (curve_point){NAN, NAN};
            if (value.known)
                *ARRAY_ADD(line->items, line->count) = (curve_point){x, value.value};
        }
    }
}

static void render_gauge(buffer *out, const report_run *entry, gauge which) {
    static const char *const titles[GAUGES] = {"Power (W)", "GPU load (%)", "GPU memory (GiB)",
                                               "GPU temperature (\u00b0C)"};
    const run_energy *energy = &entry->energy;
    time_axis axis = time_axis_of(entry);
    AUTO(chart_free) chart c = {
        .drawing = {
            .title = titles[which], .x_name = axis.name, .from_zero = true, .legend = true}};
    for (size_t s = 0; s < energy->bill.source_count; s++) {
        const energy_source_total *source = &energy->bill.sources[s];
        if (which == GAUGE_POWER && source->channel.method == ENERGY_UNAVAILABLE)
            continue;
        point_list line = {0};
        for (size_t i = 0; i < energy->attempt_count; i++)
            for (size_t k = 0; k < energy->attempts[i].trace_count; k++)
                add_trace_points(&energy->attempts[i].traces[k], source, which, &axis, &line);
        if (line.count)
            add_line(&c, energy_view_source_name(&energy->bill, source), s, line.items, line.count);
    }
    for (size_t i = 1; c.drawing.line_count && i < entry->run.state.attempt_count; i++) {
        const run_attempt *attempt = &entry->run.state.attempts[i];
        add_mark(&c, PLOT_RESTART, (attempt->started - axis.origin) / axis.unit,
                 str_format("attempt %" PRId64 " begins", attempt->number));
    }
    plot_render(out, &c.drawing);
}

static void render_epoch_energy(buffer *out, const report_run *entry) {
    const energy_bill *bill = &entry->energy.bill;
    AUTO(chart_free) chart c = {
        .drawing = {.title = "Energy by epoch (Wh)", .x_name = "epoch", .from_zero = true}};
    point_list line = {0};
    for (size_t i = 0; i < bill->epoch_count; i++) {
        const energy_epoch *epoch = &bill->epochs[i];
        if (line.count && epoch->attempt != epoch[-1].attempt)
            *ARRAY_ADD(line.items, line.count) = (curve_point){NAN, NAN};
        if (epoch->epoch.known && epoch->figure.joules.known)
            *ARRAY_ADD(line.items, line.count) =
                (curve_point){(double)epoch->epoch.value, epoch->figure.joules.value / 3600};
    }
    add_line(&c, str_dup(entry->run.id), entry->colour, line.items, line.count);
    plot_render(out, &c.drawing);
}

void report_render_sensors(buffer *out, const report_run *entry) {
    AUTO_BUFFER figures = {0};
    render_epoch_energy(&figures, entry);
    for (gauge which = GAUGE_POWER; which < GAUGES; which++)
        render_gauge(&figures, entry, which);
    if (figures.length)
        buffer_addf(out, "<div class=\"plots\">\n%s</div>\n", figures.data);
}
