#include "remote/history_copy.h"

#include <inttypes.h>

/* Samples are text, four numbers each, since most of them are NaN in part. */
json_t *history_to_json(const score_history *history, opt_int only) {
    json_t *all = json_array();
    for (size_t i = 0; i < history->count; i++) {
        const score_series *series = &history->series[i];
        AUTO_BUFFER text = {0};
        for (size_t k = !only.known || (size_t)only.value == i ? 0 : series->count - 1;
             k < series->count; k++) {
            const score_sample *s = &series->samples[k];
            buffer_addf(&text, "%.17g %" PRId64 " %.17g %" PRId64 " ", s->at.epoch, s->at.step,
                        s->value, s->index);
        }
        json_array_append_new(all,
                              json_pack("{sosbsbss}", "name", jsonx_text(series->name),
                                        "validation", series->validation, "is_loss",
                                        series == history->loss, "samples", buffer_text(&text)));
    }
    return json_pack("{sosisI}", "series", all, "scale", (int)history->scale, "epoch_steps",
                     (json_int_t)history->epoch_steps);
}

static score_sample *parse_samples(const char *text, size_t *count) {
    score_sample *samples = NULL;
    for (char *end = NULL; *text; text = end + 1) {
        score_sample sample = {.at.epoch = strtod(text, &end)};
        sample.at.step = strtoll(end, &end, 10);
        sample.value = strtod(end, &end);
        sample.index = strtoll(end, &end, 10);
        if (*end != ' ')
            break;
        *ARRAY_ADD(samples, *count) = sample;
    }
    return samples;
}

score_history history_from_json(const json_t *sent) {
    const json_t *all = json_object_get(sent, "series");
    int64_t scale = jsonx_get_int(sent, "scale").value;
    score_history history = {.series = mem_alloc(json_array_size(all), sizeof(score_series)),
                             .scale = scale == SCORE_BY_STEP || scale == SCORE_BY_EPOCH
                                          ? (score_scale)scale
                                          : SCORE_BY_POINT,
                             .epoch_steps = jsonx_get_int(sent, "epoch_steps").value};
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *one = json_array_get(all, i);
        score_series series = {.name = jsonx_word(one, "name"),
                               .validation = jsonx_get_flag(one, "validation")};
        series.samples = parse_samples(jsonx_word(one, "samples"), &series.count);
        if (!series.count)
            continue;
        if (jsonx_get_flag(one, "is_loss"))
            history.loss = &history.series[history.count];
        history.series[history.count++] = series;
    }
    return history;
}

void history_copy_free(score_history *history) {
    for (size_t i = 0; i < history->count; i++)
        free((score_sample *)history->series[i].samples);
    free(history->series);
    *history = (score_history){0};
}
