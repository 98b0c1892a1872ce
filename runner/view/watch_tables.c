/* The tables of runs and GPUs in `watch`. */
#include "view/watch.h"

#include "base/str.h"
#include "os/proc.h"
#include "text/naming.h"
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

static char *name_holders(const monitored_gpu *card, const summary_list *runs) {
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
    return strvec_join(&holders, ", ");
}

json_t *watch_cards_of(const monitored_gpus *gpus, const summary_list *runs) {
    json_t *cards = json_array();
    for (const monitored_gpu *gpu = gpus->cards; gpu < gpus->cards + gpus->count; gpu++) {
        AUTO_FREE char *holders = name_holders(gpu, runs);
        json_t *card = json_object();
        jsonx_set_int(card, "index", gpu->index);
        jsonx_set_text(card, "name", gpu->name);
        jsonx_set_text(card, "health",
                       gpu->health == GPU_HEALTHY ? NULL : gpu_health_name(gpu->health));
        jsonx_set_text(card, "holders", holders);
        jsonx_set(card, "load", jsonx_int(gpu->sample.utilization));
        jsonx_set(card, "used", jsonx_int(gpu->sample.memory_used));
        jsonx_set(card, "total", jsonx_int(gpu->sample.memory_total));
        jsonx_set(card, "watts", jsonx_real(gpu->sample.watts));
        jsonx_set(card, "celsius", jsonx_int(gpu->sample.celsius));
        json_array_append_new(cards, card);
    }
    return cards;
}

static void add_holders(table *t, const json_t *card) {
    const char *health = jsonx_word(card, "health");
    AUTO_FREE char *text = jsonx_dup_text(card, "holders");
    if (*health)
        table_cell_toned(t, str_equal(health, gpu_health_name(GPU_SPLIT)) ? TONE_DIM : TONE_BAD,
                         health);
    else
        table_cell_toned(t, str_is_empty(text) ? TONE_DIM : TONE_PLAIN,
                         str_is_empty(text) ? "-" : text);
}

static void add_gpu(table *t, const json_t *card) {
    const double gib = 1 << 30;
    const char *host = jsonx_word(card, "host");
    const char *name = jsonx_word(card, "name");
    opt_int load = jsonx_get_int(card, "load");
    opt_real watts = jsonx_get_real(card, "watts");
    opt_int celsius = jsonx_get_int(card, "celsius");
    double used = (double)jsonx_get_int(card, "used").value;
    double total = (double)jsonx_get_int(card, "total").value;
    bool has_memory = jsonx_get_int(card, "used").known && total > 0;
    table_cellf(t, " %s%s%" PRId64, host, *host ? ":" : "", jsonx_get_int(card, "index").value);
    if (t->style.width >= WIDE)
        table_cellf(t, "%.24s", str_after(name, "NVIDIA ") ? strchr(name, ' ') + 1 : name);
    table_cellf(t, load.known ? "%3" PRId64 "%%" : "-", load.value);
    add_bar(t, (opt_real){load.known, (double)load.value / 100}, TONE_GOOD);
    table_cellf(t, has_memory ? "%4.1f/%.0f GiB" : "-", used / gib, total / gib);
    add_bar(t, (opt_real){has_memory, has_memory ? used / total : 0},
            used > 0.9 * total ? TONE_WARNING : TONE_ACTIVE);
    table_cellf(t, watts.known ? "%3.0f W" : "-", watts.value);
    table_cellf(t, celsius.known ? "%" PRId64 "%sC" : "-", celsius.value,
                t->style.unicode ? "°" : " ");
    add_holders(t, card);
}

void watch_render_gpus(buffer *out, const view_style *style, size_t rows,
                       const watch_frame *frame) {
    size_t count = json_array_size(frame->cards);
    if (rows && !str_is_empty(frame->gpu_trouble)) {
        buffer_add_char(out, ' ');
        style_add(out, style, TONE_BAD, frame->gpu_trouble);
        buffer_add_char(out, '\n');
        return;
    }
    if (!count || rows < 2)
        return;
    size_t shown = count < rows ? count : rows - 2;
    AUTO_TABLE t =
        table_new(style, style->width >= WIDE ? " GPU|NAME|LOAD||MEMORY||POWER|TEMP|HOLDERS"
                                              : " GPU|LOAD||MEMORY||POWER|TEMP|HOLDERS");
    for (size_t i = 0; i < shown; i++)
        add_gpu(&t, json_array_get(frame->cards, i));
    table_render(&t, out);
    if (shown < count)
        buffer_addf(out, " and %zu more\n", count - shown);
}

static void add_run(table *t, const run_summary *s, bool chosen) {
    const char *pointer = t->style.unicode ? "▸" : ">";
    AUTO_FREE char *name = str_format("%s %s%s", chosen ? pointer : " ", naming_prefix(), s->id);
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
    AUTO_FREE char *reason = naming_advice(s->reason ? s->reason : "");
    table_cell_toned(t, TONE_DIM, reason);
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
