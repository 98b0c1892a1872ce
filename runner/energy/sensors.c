#include "energy/sensors.h"

#include "base/str.h"
#include "energy/source.h"
#include "os/proc.h"

/* Where two measure the processors or the memory, the earlier one counts. */
static const energy_source *const sources[] = {&energy_gpu_source, &energy_cray, &energy_rapl};

static energy_sensor *first_counted(const energy_sensors *set, energy_part part) {
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i].channel.counted && set->items[i].channel.part == part)
            return &set->items[i];
    return NULL;
}

/* The counted sensor whose figure already holds this one's; NULL if there is none. */
static const energy_sensor *covered_by(const energy_sensors *set, const energy_sensor *sensor) {
    const energy_sensor *node = first_counted(set, ENERGY_NODE);
    if (node)
        return node == sensor ? NULL : node;
    if (sensor->channel.part == ENERGY_GPU)
        return sensor->includes_cpu ? first_counted(set, ENERGY_CPU) : NULL;
    const energy_sensor *first = first_counted(set, sensor->channel.part);
    return first && first->source != sensor->source ? first : NULL;
}

static void exclude_overlaps(energy_sensors *set) {
    energy_sensor *node = first_counted(set, ENERGY_NODE);
    if (node && set->foreign_gpus)
        energy_sensor_exclude(node, "it includes other GPUs of the node");
    for (size_t i = 0; i < set->count; i++) {
        energy_sensor *sensor = &set->items[i];
        const energy_sensor *wider = covered_by(set, sensor);
        if (wider && sensor->channel.method != ENERGY_UNAVAILABLE)
            energy_sensor_exclude(sensor, "included in %s (%s)", wider->channel.name,
                                  wider->channel.source);
    }
}

energy_sensors energy_sensors_find(const energy_scope *scope) {
    energy_sensors set = {.scope = *scope};
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        sources[i]->find(&set);
    while (set.count > ENERGY_MAX_CHANNELS)
        free(set.items[--set.count].path);
    exclude_overlaps(&set);
    return set;
}

void energy_sensors_free(energy_sensors *set) {
    for (size_t i = 0; i < set->count; i++)
        free(set->items[i].path);
    free(set->items);
    *set = (energy_sensors){0};
}

bool energy_sensors_readable(const energy_sensors *set) {
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i].source)
            return true;
    return false;
}

energy_trace energy_sensors_describe(const energy_sensors *set) {
    energy_trace trace = {0};
    STR_COPY(trace.host, proc_host_name());
    for (size_t i = 0; i < set->count; i++)
        *ARRAY_ADD(trace.channels, trace.channel_count) = set->items[i].channel;
    return trace;
}
