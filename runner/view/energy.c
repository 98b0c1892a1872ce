#include "view/energy.h"

#include "base/str.h"
#include "view/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Three significant digits or more, and no exponent. */
static short_text amount(opt_real number, const char *unit) {
    short_text result = {"-"};
    /* 99.96 rounds to 100, and so has that number's digits. */
    double size = fabs(number.value) / 0.9995;
    int decimals = size > 0 ? (int)fmin(fmax(2 - floor(log10(size)), 0), 9) : 0;
    if (number.known)
        snprintf(result.text, sizeof result.text, "%.*f%s", decimals, number.value, unit);
    return result;
}

short_text energy_view_joules(opt_real joules) {
    return amount(joules, " J");
}

short_text energy_view_watts(opt_real watts) {
    return amount(watts, " W");
}

static short_text time_taken(double seconds) {
    return seconds < 60 ? amount(known_real(seconds), "s") : units_duration(seconds);
}

char *energy_view_source_name(const energy_bill *bill, const energy_source_total *source) {
    const char *host = bill->node_count > 1 ? source->host : "";
    return str_format("%s%s%s", host, *host ? ":" : "", source->channel.name);
}

PRINTF_LIKE(2, 3) static void add_remark(buffer *out, const char *format, ...) {
    va_list args;
    va_start(args, format);
    buffer_add_text(out, out->length ? "; " : "");
    buffer_vaddf(out, format, args);
    va_end(args);
}

void energy_view_remarks(buffer *out, const energy_source_total *source) {
    const energy_channel *channel = &source->channel;
    bool available = channel->method != ENERGY_UNAVAILABLE;
    if (*channel->note)
        add_remark(out, "%s%s", available && !channel->counted ? "not added: " : "", channel->note);
    else if (channel->part != ENERGY_GPU)
        add_remark(out, "includes all other work on it");
    if (source->sum.shared_seconds > 0)
        add_remark(out, "shared for %s", time_taken(source->sum.shared_seconds).text);
    if (available && source->sum.missed_seconds > 0)
        add_remark(out, "no reading for %s", time_taken(source->sum.missed_seconds).text);
}

void energy_view_hints(strvec *hints, const energy_bill *bill) {
    for (size_t i = 0; i < bill->source_count; i++) {
        const energy_source_total *source = &bill->sources[i];
        AUTO_FREE char *name = energy_view_source_name(bill, source);
        if (energy_cell_is_idle(&source->sum, source->seconds))
            strvec_addf(hints,
                        "%s was mostly idle (%.0f%% load). It may be waiting for data, have too "
                        "small a batch, or not be used at all.",
                        name, source->sum.load.value);
    }
    double unmeasured = bill->total.seconds - bill->total.measured_seconds;
    if (bill->total.joules.known && unmeasured > fmax(5, bill->total.seconds / 100))
        strvec_addf(hints, "%s of the runtime were not measured, so the total is too low.",
                    units_duration(unmeasured).text);
    if (!bill->source_count && bill->total.seconds > 0)
        strvec_add(hints, "No sample was taken: the trainer ended before the first, or the driver "
                          "did not answer.");
    if (bill->damaged_lines)
        strvec_addf(hints, "Damaged lines in the sample files were left out: %zu.",
                    bill->damaged_lines);
}

static void add_share(strvec *pairs, const char *label, opt_real joules, const energy_bill *bill) {
    if (!(joules.value > 0) || !bill->total.joules.known)
        return;
    strvec_add(pairs, label);
    strvec_addf(pairs, "%s (%.0f%%)", energy_view_joules(joules).text,
                100 * joules.value / bill->total.joules.value);
}

static void add_rated(strvec *pairs, const char *label, opt_real value, const char *unit) {
    if (!value.known)
        return;
    strvec_add(pairs, label);
    strvec_add(pairs, amount(value, unit).text);
}

void energy_view_totals(strvec *pairs, const energy_bill *bill) {
    const energy_figure *total = &bill->total;
    strvec_add(pairs, "Runtime:");
    strvec_addf(pairs, total->seconds < 60 ? "%.3f s" : "%.3f s (%s)", total->seconds,
                units_duration(total->seconds).text);
    strvec_add(pairs, "Joules:");
    strvec_addf(pairs, total->joules.known ? "%s (%s)" : "unavailable",
                energy_view_joules(total->joules).text,
                amount(energy_bill_times(bill, known_real(1)), " kWh").text);
    strvec_add(pairs, "Watts:");
    strvec_addf(pairs,
                !total->joules.known      ? "unavailable"
                : total->peak_watts.known ? "%s (peak %s)"
                                          : "%s",
                energy_view_watts(energy_figure_watts(total)).text,
                energy_view_watts(total->peak_watts).text);
    add_share(pairs, "To the best score:", bill->to_best_joules, bill);
    add_share(pairs, "Lost to restarts:", bill->lost_joules, bill);
    add_rated(pairs, "CO2:", energy_bill_times(bill, bill->grams_per_kwh), " g");
    add_rated(pairs, "Cost:", energy_bill_times(bill, bill->price_per_kwh), "");
}

static void render_totals(buffer *out, const view_style *style, const energy_bill *bill) {
    AUTO_STRVEC pairs = {0};
    energy_view_totals(&pairs, bill);
    AUTO_TABLE t = table_new(style, "|");
    for (size_t i = 0; i < pairs.count; i++)
        table_cell(&t, pairs.items[i]);
    table_render(&t, out);
}

typedef struct {
    opt_real lowest, highest;
} extremes;

static void widen(extremes *range, opt_real value) {
    energy_raise(&range->highest, value);
    if (value.known && (!range->lowest.known || value.value < range->lowest.value))
        range->lowest = value;
}

/* Each end is handed out once, and none if all read the same. */
static const char *take_mark(extremes *range, opt_real value) {
    if (!value.known || str_equal(energy_view_joules(known_real(range->lowest.value)).text,
                                  energy_view_joules(known_real(range->highest.value)).text))
        return "";
    opt_real *end = value.value == range->highest.value ? &range->highest : &range->lowest;
    if (!end->known || end->value != value.value)
        return "";
    end->known = false;
    return end == &range->highest ? "highest" : "lowest";
}

static void add_figure(table *t, const energy_figure *figure) {
    table_cell(t, energy_view_joules(figure->joules).text);
    table_cell(t, energy_view_watts(energy_figure_watts(figure)).text);
    table_cell(t, energy_view_watts(figure->peak_watts).text);
}

static void finish_table(buffer *out, const table *t) {
    buffer_add_char(out, '\n');
    table_render(t, out);
}

static opt_real gpu_joules(const energy_source_total *source) {
    bool own_gpu =
        source->channel.part == ENERGY_GPU && (source->channel.counted || source->sum.load.known);
    return own_gpu ? source->sum.joules : (opt_real){0};
}

static void add_gauges(table *t, const energy_cell *sum) {
    table_cellf(t, sum->load.known ? "%.0f%%" : "-", sum->load.value);
    table_cell_bytes(t, (opt_int){sum->memory_bytes.known, (int64_t)sum->memory_bytes.value});
    table_cellf(t, sum->celsius.known ? "%.0f C" : "-", sum->celsius.value);
}

static void render_sources(buffer *out, const view_style *style, const energy_bill *bill) {
    extremes range = {0};
    bool gauges = false;
    for (size_t i = 0; i < bill->source_count; i++) {
        widen(&range, gpu_joules(&bill->sources[i]));
        gauges |= bill->sources[i].sum.load.known || bill->sources[i].sum.memory_bytes.known;
    }
    AUTO_TABLE t = table_new(style, gauges ? "SOURCE|METHOD|ENERGY|MEAN|PEAK|LOAD|MEMORY|TEMP|NOTE"
                                           : "SOURCE|METHOD|ENERGY|MEAN|PEAK|NOTE");
    for (size_t i = 0; i < bill->source_count; i++) {
        const energy_source_total *source = &bill->sources[i];
        AUTO_FREE char *name = energy_view_source_name(bill, source);
        table_cell(&t, name);
        table_cellf(&t, "%s, %s", source->channel.source,
                    energy_method_names[source->channel.method]);
        energy_figure figure = energy_source_figure(source);
        add_figure(&t, &figure);
        if (gauges)
            add_gauges(&t, &source->sum);
        AUTO_BUFFER note = {0};
        buffer_add_text(&note, take_mark(&range, gpu_joules(source)));
        energy_view_remarks(&note, source);
        table_cell(&t, buffer_text(&note));
    }
    finish_table(out, &t);
}

static void render_nodes(buffer *out, const view_style *style, const energy_bill *bill) {
    extremes range = {0};
    for (size_t i = 0; i < bill->node_count; i++)
        widen(&range, bill->nodes[i].figure.joules);
    AUTO_TABLE t = table_new(style, "NODE|TIME|ENERGY|MEAN|PEAK|NOTE");
    for (size_t i = 0; i < bill->node_count; i++) {
        const energy_figure *figure = &bill->nodes[i].figure;
        table_cell(&t, bill->nodes[i].host);
        table_cell(&t, time_taken(figure->seconds).text);
        add_figure(&t, figure);
        table_cell(&t, take_mark(&range, figure->joules));
    }
    finish_table(out, &t);
}

/* Joins up to `most` epochs of one attempt from *at on, and moves *at past them. */
static energy_figure join_epochs(const energy_bill *bill, size_t *at, size_t most) {
    const energy_epoch *first = &bill->epochs[*at];
    energy_figure sum = first->figure;
    for (++*at; --most && *at < bill->epoch_count && first->epoch.known; ++*at) {
        const energy_epoch *next = &bill->epochs[*at];
        if (next->attempt != first->attempt || !next->epoch.known)
            break;
        energy_figure_extend(&sum, &next->figure);
    }
    return sum;
}

static void render_epochs(buffer *out, const view_style *style, const energy_bill *bill,
                          size_t most_lines) {
    size_t per_line = (bill->epoch_count - 1) / most_lines + 1;
    extremes range = {0};
    for (size_t i = 0; i < bill->epoch_count; i++)
        if (bill->epochs[i].epoch.known)
            widen(&range, bill->epochs[i].figure.joules);
    AUTO_TABLE t = table_new(style, "EPOCH|ATTEMPT|TIME|ENERGY|MEAN|PEAK|NOTE");
    for (size_t at = 0; at < bill->epoch_count;) {
        const energy_epoch *first = &bill->epochs[at];
        energy_figure figure = join_epochs(bill, &at, per_line);
        const energy_epoch *last = &bill->epochs[at - 1];
        AUTO_BUFFER note = {0};
        for (const energy_epoch *each = first; each <= last && each->epoch.known; each++) {
            const char *mark = take_mark(&range, each->figure.joules);
            if (*mark)
                add_remark(&note, per_line > 1 ? "%s: %" PRId64 : "%s", mark, each->epoch.value);
        }
        table_cellf(&t,
                    !first->epoch.known ? "-"
                    : first == last     ? "%" PRId64
                                        : "%" PRId64 "-%" PRId64,
                    first->epoch.value, last->epoch.value);
        table_cellf(&t, "%" PRId64, first->attempt);
        table_cell(&t, time_taken(figure.seconds).text);
        add_figure(&t, &figure);
        table_cell(&t, first->epoch.known ? buffer_text(&note) : "since the last score");
    }
    finish_table(out, &t);
}

static void render_phases(buffer *out, const view_style *style, const energy_bill *bill) {
    AUTO_TABLE t = table_new(style, "PHASE|COUNT|TIME|ENERGY|MEAN");
    for (size_t i = 0; i < bill->phase_count; i++) {
        const energy_phase *phase = &bill->phases[i];
        energy_figure figure = {.joules = phase->joules, .measured_seconds = phase->seconds};
        table_cell(&t, phase->name);
        table_cellf(&t, "%" PRId64, phase->count);
        table_cell(&t, time_taken(phase->seconds).text);
        table_cell(&t, energy_view_joules(phase->joules).text);
        table_cell(&t, energy_view_watts(energy_figure_watts(&figure)).text);
    }
    finish_table(out, &t);
}

void energy_view_render(buffer *out, const view_style *style, const energy_bill *bill,
                        size_t most_epochs) {
    render_totals(out, style, bill);
    if (bill->source_count)
        render_sources(out, style, bill);
    if (bill->node_count > 1)
        render_nodes(out, style, bill);
    if (bill->epoch_count)
        render_epochs(out, style, bill, most_epochs);
    if (bill->phase_count)
        render_phases(out, style, bill);
    AUTO_STRVEC hints = {0};
    energy_view_hints(&hints, bill);
    for (size_t i = 0; i < hints.count; i++) {
        buffer_add_text(out, i ? "" : "\n");
        style_add(out, style, TONE_WARNING, hints.items[i]);
        buffer_add_char(out, '\n');
    }
}
