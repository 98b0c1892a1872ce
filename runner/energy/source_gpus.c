/* GPUs of any vendor, through the scope's callback. Not all have an energy counter. */
#include "base/str.h"
#include "energy/source.h"

static void read_gpu(const energy_scope *scope, const energy_sensor *sensor, bool thorough,
                     energy_reading *reading) {
    scope->gpus.read(scope->gpus.context, sensor->slot, thorough, reading);
}

static energy_method best_method(const energy_scope *scope, size_t slot) {
    energy_reading first = {0};
    scope->gpus.read(scope->gpus.context, slot, true, &first);
    if (first.joules.known && !(scope->integrate && first.watts.known))
        return ENERGY_COUNTER;
    return first.watts.known ? ENERGY_INTEGRATED : ENERGY_UNAVAILABLE;
}

static energy_sensor *add_gpu(energy_sensors *set, const char *source, const char *name,
                              energy_method method) {
    energy_sensor *sensor = energy_sensor_add(set, &energy_gpu_source, name, ENERGY_GPU, method);
    STR_COPY(sensor->channel.source, source);
    return sensor;
}

static void find_gpus(energy_sensors *set) {
    const energy_gpus *gpus = &set->scope.gpus;
    set->foreign_gpus |= gpus->there_are_others;
    if (gpus->trouble)
        energy_sensor_disable(add_gpu(set, gpus->trouble_source, "gpu", ENERGY_UNAVAILABLE),
                              gpus->trouble);
    for (size_t i = 0; i < gpus->count; i++) {
        const energy_gpu *gpu = &gpus->items[i];
        energy_method method = best_method(&set->scope, i);
        energy_sensor *sensor = add_gpu(set, gpu->source, gpu->name, method);
        sensor->slot = i;
        sensor->includes_cpu = gpu->includes_cpu;
        STR_COPY(sensor->channel.model, gpu->model);
        if (method == ENERGY_UNAVAILABLE)
            energy_sensor_exclude(sensor, "the card reports neither energy nor power");
    }
}

const energy_source energy_gpu_source = {"gpu", find_gpus, read_gpu};
