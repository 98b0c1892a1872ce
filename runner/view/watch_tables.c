/* The tables of runs and GPUs in `watch`. */
#include "view/watch.h"

#include "base/str.h"
#include "os/proc.h"
#include "view/runs.h"
#include "view/table.h"

#include <inttypes.h>
#include <string.h>

/* From this width on there is room for names and longer bars. */
enum { WIDE = 100 };

static void add_bar(table *t, opt_real share, tone how) {
    size_t width = t->style.width >= WIDE ? 10 : 6;
    size_t filled = (size_t)lround(fmin(fmax(share.value, 0), 1) * (double)width);
    AUTO_BUFFER bar = {0};
    if (share.known) {
        buffer_add_repeated(&bar, t->style.unicode ? "■" : "#", filled);
        buffer_add_repeated(&bar, t->style.unicode ? "·" : ".", width - filled);
    }
    table_cell_toned(t, filled ? how : TONE_DIM, buffer_text(&bar));
}

static bool run_holds(const run_summary *s, int index) {
    if (s->status != RUN_RUNNING || !s->gpus || !str_equal(s->host, proc_host_name()))
        return false;
    AUTO_STRVEC indices = {0};
    AUTO_FREE char *wanted = str_format("%d", index);
    strvec_split(&indices, s->gpus, ",");
    return strvec_contains(&indices, wanted);
}

static bool belongs_to_a_run(const gpu_process *process, const summary_list *runs) {
    for (size_t i = 0; i < runs->count; i++) {
        const run_summary *s = &runs->items[i];
        pid_t trainer = (pid_t)s->pid.value;
        if (s->pid.known && str_equal(s->host, proc_host_name()) &&
            (process->pid == trainer || gpu_process_descends_from(process, trainer)))
            return true;
    }
    return false;
}

static void add_holders(table *t, const monitored_gpu *card, const summary_list *runs) {
    AUTO_STRVEC holders = {0};
    for (size_t i = 0; i < runs->count; i++)
        if (run_holds(&runs->items[i], card->index))
            strvec_add(&holders, runs->items[i].id);
    for (size_t i = 0; i < card->process_count; i++) {
        const gpu_process *process = &card->processes[i];
        if (belongs_to_a_run(process, runs))
            continue;
        if (process->visible)
            strvec_addf(&holders, "%s %s (%d)", card->users[i].text, process->name, process->pid);
        else
            strvec_addf(&holders, "pid %d", process->pid);
    }
    AUTO_FREE char *text = strvec_join(&holders, ", ");
    if (card->health != GPU_HEALTHY)
        table_cell_toned(t, card->health == GPU_SPLIT ? TONE_DIM : TONE_BAD,
                         gpu_health_name(card->health));
    else
        table_cell_toned(t, *text ? TONE_PLAIN : TONE_DIM, *text ? text : "-");
}

static void add_gpu(table *t, const monitored_gpu *card, const summary_list *runs) {
    const double gib = 1 << 30;
    const gpu_sample *now = &card->sample;
    bool wide = t->style.width >= WIDE;
    bool has_memory = now->memory_used.known && now->memory_total.value > 0;
    double used = (double)now->memory_used.value;
    double total = (double)now->memory_total.value;
    table_cellf(t, " %d", card->index);
    if (wide)
        table_cellf(t, "%.24s",
                    str_after(card->name, "NVIDIA ") ? strchr(card->name, ' ') + 1 : card->name);
    table_cellf(t, now->utilization.known ? "%3" PRId64 "%%" : "-", now->utilization.value);
    add_bar(t, (opt_real){now->utilization.known, (double)now->utilization.value / 100}, TONE_GOOD);
    table_cellf(t, has_memory ? "%4.1f/%.0f GiB" : "-", used / gib, total / gib);
    add_bar(t, (opt_real){has_memory, has_memory ? used / total : 0},
            used > 0.9 * total ? TONE_WARNING : TONE_ACTIVE);
    table_cellf(t, now->watts.known ? "%3.0f W" : "-", now->watts.value);
    table_cellf(t, now->celsius.known ? "%" PRId64 "%sC" : "-", now->celsius.value,
                t->style.unicode ? "°" : " ");
    add_holders(t, card, runs);
}

void watch_render_gpus(buffer *out, const view_style *style, size_t rows,
                       const watch_frame *frame) {
    const monitored_gpus *gpus = frame->gpus;
    if (rows && *gpus->trouble) {
        buffer_add_char(out, ' ');
        style_add(out, style, TONE_BAD, gpus->trouble);
        buffer_add_char(out, '\n');
        return;
    }
    if (!gpus->count || rows < 2)
        return;
    size_t shown = gpus->count < rows ? gpus->count : rows - 2;
    AUTO_TABLE t =
        table_new(style, style->width >= WIDE ? " GPU|NAME|LOAD||MEMORY||POWER|TEMP|HOLDERS"
                                              : " GPU|LOAD||MEMORY||POWER|TEMP|HOLDERS");
    for (size_t i = 0; i < shown; i++)
        add_gpu(&t, &gpus->cards[i], frame->runs);
    table_render(&t, out);
    if (shown < gpus->count)
        buffer_addf(out, " and %zu more\n", gpus->count - shown);
}

static void add_run(table *t, const run_summary *s, bool chosen) {
    const char *pointer = t->style.unicode ? "▸" : ">";
    AUTO_FREE char *name = str_format("%s %s", chosen ? pointer : " ", s->id);
    AUTO_BUFFER position = {0};
    runs_describe_position(s, &position);
    table_cell_toned(t, chosen ? TONE_BOLD : TONE_PLAIN, name);
    table_cell_toned(t, runs_tone(s->status), run_status_name(s->status));
    table_cell(t, str_equal(s->gpus, "") ? "cpu" : s->gpus);
    table_cell(t, position.data);
    if (t->style.width >= WIDE)
        add_bar(t, s->fraction, runs_tone(s->status));
    table_cell(t, units_score(s->loss).text);
    table_cell(t, units_score(s->best).text);
    table_cell(t, s->eta.known ? units_duration(s->eta.value).text : NULL);
    table_cell_energy(t, s->joules);
    table_cell_toned(t, TONE_DIM, s->reason ? s->reason : "");
}

void watch_render_runs(buffer *out, const view_style *style, size_t rows,
                       const watch_frame *frame) {
    const summary_list *runs = frame->runs;
    if (rows < 2)
        return;
    if (!runs->count) {
        buffer_add_text(out, runs->trouble ? " The runs cannot be read.\n"
                                           : " No runs yet. `runner train CONFIG` starts one.\n");
        return;
    }
    size_t shown = rows - 1;
    size_t first = frame->chosen >= shown ? frame->chosen - shown + 1 : 0;
    AUTO_TABLE t =
        table_new(style, style->width >= WIDE ? "  RUN|STATE|GPUS|EPOCH||LOSS|BEST|ETA|ENERGY|NOTE"
                                              : "  RUN|STATE|GPUS|EPOCH|LOSS|BEST|ETA|ENERGY|NOTE");
    for (size_t i = first; i < runs->count && i < first + shown; i++)
        add_run(&t, &runs->items[i], i == frame->chosen);
    table_render(&t, out);
}
