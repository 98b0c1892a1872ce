/* Energy as JSON. */
#include "view/energy.h"

static void set_figure(json_t *object, const energy_figure *figure) {
    jsonx_set_real(object, "seconds", figure->seconds);
    jsonx_set(object, "joules", jsonx_real(figure->joules));
    jsonx_set(object, "watts", jsonx_real(energy_figure_watts(figure)));
    jsonx_set(object, "peak_watts", jsonx_real(figure->peak_watts));
}

static void set_unless_empty(json_t *object, const char *key, const char *text) {
    jsonx_set_text(object, key, *text ? text : NULL);
}

static json_t *source_json(const energy_source_total *source) {
    const energy_channel *channel = &source->channel;
    const energy_cell *sum = &source->sum;
    energy_figure figure = energy_source_figure(source);
    json_t *object = json_object();
    jsonx_set_text(object, "name", channel->name);
    jsonx_set_text(object, "source", channel->source);
    jsonx_set_text(object, "method", energy_method_names[channel->method]);
    set_figure(object, &figure);
    jsonx_set(object, "counted", json_boolean(channel->counted));
    set_unless_empty(object, "reason", channel->note);
    jsonx_set_text(object, "part", energy_part_names[channel->part]);
    set_unless_empty(object, "host", source->host);
    set_unless_empty(object, "model", channel->model);
    jsonx_set(object, "utilisation", jsonx_real(sum->load));
    jsonx_set(object, "peak_memory",
              jsonx_int((opt_int){sum->memory_bytes.known, (int64_t)sum->memory_bytes.value}));
    jsonx_set(object, "peak_temperature", jsonx_real(sum->celsius));
    jsonx_set(object, "idle", json_boolean(energy_cell_is_idle(sum, source->seconds)));
    jsonx_set(object, "shared", json_boolean(sum->shared_seconds > 0));
    jsonx_set_real(object, "shared_seconds", sum->shared_seconds);
    jsonx_set_real(object, "missed_seconds", sum->missed_seconds);
    return object;
}

static json_t *node_json(const energy_node_total *node) {
    json_t *object = json_object();
    jsonx_set_text(object, "host", node->host);
    set_figure(object, &node->figure);
    return object;
}

static json_t *epoch_json(const energy_epoch *epoch) {
    json_t *object = json_object();
    jsonx_set(object, "epoch", jsonx_int(epoch->epoch));
    jsonx_set_int(object, "attempt", epoch->attempt);
    set_figure(object, &epoch->figure);
    return object;
}

static json_t *phase_json(const energy_phase *phase) {
    json_t *object = json_object();
    jsonx_set_text(object, "name", phase->name);
    jsonx_set_int(object, "count", phase->count);
    jsonx_set_real(object, "seconds", phase->seconds);
    jsonx_set(object, "joules", jsonx_real(phase->joules));
    return object;
}

static json_t *add_list(json_t *object, const char *key) {
    json_t *list = json_array();
    jsonx_set(object, key, list);
    return list;
}

json_t *energy_view_json(const energy_bill *bill) {
    json_t *object = json_object();
    set_figure(object, &bill->total);
    jsonx_set_real(object, "measured_seconds", bill->total.measured_seconds);
    jsonx_set(object, "kwh", jsonx_real(energy_bill_times(bill, known_real(1))));
    jsonx_set(object, "co2_grams", jsonx_real(energy_bill_times(bill, bill->grams_per_kwh)));
    jsonx_set(object, "cost", jsonx_real(energy_bill_times(bill, bill->price_per_kwh)));
    jsonx_set(object, "joules_to_best", jsonx_real(bill->to_best_joules));
    jsonx_set(object, "joules_lost", jsonx_real(bill->lost_joules));
    json_t *list = add_list(object, "sources");
    for (size_t i = 0; i < bill->source_count; i++)
        json_array_append_new(list, source_json(&bill->sources[i]));
    list = add_list(object, "nodes");
    for (size_t i = 0; i < bill->node_count; i++)
        json_array_append_new(list, node_json(&bill->nodes[i]));
    list = add_list(object, "epochs");
    for (size_t i = 0; i < bill->epoch_count; i++)
        json_array_append_new(list, epoch_json(&bill->epochs[i]));
    list = add_list(object, "phases");
    for (size_t i = 0; i < bill->phase_count; i++)
        json_array_append_new(list, phase_json(&bill->phases[i]));
    AUTO_STRVEC hints = {0};
    energy_view_hints(&hints, bill);
    jsonx_set(object, "hints", jsonx_texts(&hints));
    return object;
}
